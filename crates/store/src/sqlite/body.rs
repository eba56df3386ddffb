//! One record in the database: its JSON, with each long string cut out and stored once by hash.

use std::{io::Cursor, mem};

use rusqlite::{Connection, params};
use serde_json::Value;

use crate::{Kind, Record, Seq, StoreError};

const MIN_BLOB_BYTES: usize = 8 << 10;

/// A record made ready by its caller, so that the writer thread only has to store it.
pub(super) struct Encoded {
    kind: Kind,
    json: String,
    blobs: Vec<Blob>,
}

struct Blob {
    /// Where the text belongs, as a JSON pointer.
    pointer: String,
    hash: blake3::Hash,
    text: String,
}

impl Encoded {
    pub(super) fn all(records: &[Record]) -> Result<Vec<Self>, StoreError> {
        records.iter().map(Self::new).collect()
    }

    fn new(record: &Record) -> Result<Self, StoreError> {
        let mut blobs = Vec::new();
        // Most records fit, and so have nothing to cut out. For one that does not, this fails early.
        let mut short = Cursor::new([0; MIN_BLOB_BYTES]);
        let json = if serde_json::to_writer(&mut short, record).is_ok() {
            String::from_utf8_lossy(&short.get_ref()[..short.position() as usize]).into()
        } else {
            let mut tree = serde_json::to_value(record)?;
            cut_blobs(&mut tree, "", &mut blobs);
            tree.to_string()
        };
        Ok(Self { kind: record.kind(), json, blobs })
    }

    pub(super) fn insert(&self, db: &Connection, segment: i64, seq: Seq) -> Result<(), StoreError> {
        let record = db
            .prepare_cached("INSERT INTO records (segment, seq, kind, has_blobs, body) VALUES (?, ?, ?, ?, ?)")?
            .insert(params![segment, seq, self.kind as u8, !self.blobs.is_empty(), self.json])?;
        for Blob { pointer, hash, text } in &self.blobs {
            db.prepare_cached("INSERT OR IGNORE INTO blobs (hash, text) VALUES (?, ?)")?
                .execute(params![hash.as_bytes(), text])?;
            db.prepare_cached("INSERT INTO blob_uses SELECT ?, ?, key FROM blobs WHERE hash = ?")?.execute(params![
                record,
                pointer,
                hash.as_bytes()
            ])?;
        }
        Ok(())
    }
}

fn cut_blobs(value: &mut Value, pointer: &str, blobs: &mut Vec<Blob>) {
    match value {
        Value::String(text) if text.len() >= MIN_BLOB_BYTES => {
            blobs.push(Blob { pointer: pointer.into(), hash: blake3::hash(text.as_bytes()), text: mem::take(text) });
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                cut_blobs(item, &format!("{pointer}/{index}"), blobs);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                cut_blobs(field, &format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")), blobs);
            }
        }
        _ => {}
    }
}

pub(super) fn decode(db: &Connection, key: i64, has_blobs: bool, json: &str) -> Result<Record, StoreError> {
    if !has_blobs {
        return Ok(serde_json::from_str(json)?);
    }
    let mut tree: Value = serde_json::from_str(json)?;
    let mut uses =
        db.prepare_cached("SELECT pointer, text FROM blob_uses JOIN blobs ON blobs.key = blob WHERE record = ?")?;
    for blob in uses.query_map([key], |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))? {
        let (pointer, text) = blob?;
        if let Some(slot) = tree.pointer_mut(&pointer) {
            *slot = Value::String(text);
        }
    }
    Ok(serde_json::from_value(tree)?)
}
