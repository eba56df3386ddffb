//! A thread's log as a chain of spans. Forking copies the chain, never the records.

use latigo_protocol::SortDirection;
use rusqlite::{Connection, params};

use super::body::{Encoded, decode};
use crate::{ReadQuery, Record, Seq, StoreError};

struct Span {
    segment: i64,
    first: Seq,
    end: Seq,
}

/// The log of the thread whose row has the key `thread`.
pub(super) struct Log<'a> {
    pub(super) db: &'a Connection,
    pub(super) thread: i64,
}

impl Log<'_> {
    pub(super) fn read(&self, query: &ReadQuery) -> Result<Vec<(Seq, Record)>, StoreError> {
        let mut spans = self.spans()?;
        let order = match query.direction {
            SortDirection::Asc => "ASC",
            SortDirection::Desc => {
                spans.reverse();
                "DESC"
            }
        };
        let kinds = query.kind_bits();
        let mut select = self.db.prepare_cached(&format!(
            "SELECT seq, key, has_blobs, body FROM records
             WHERE segment = ? AND seq >= ? AND seq < ? AND (1 << kind) & ? ORDER BY seq {order}"
        ))?;
        let mut records = Vec::new();
        for span in spans {
            let (start, end) = (query.range.start.min(ReadQuery::END), query.range.end.min(span.end));
            let mut rows = select.query(params![span.segment, start, end, kinds])?;
            while records.len() < query.limit
                && let Some(row) = rows.next()?
            {
                let json = row.get_ref(3)?.as_str().map_err(rusqlite::Error::from)?;
                records.push((row.get(0)?, decode(self.db, row.get(1)?, row.get(2)?, json)?));
            }
        }
        Ok(records)
    }

    pub(super) fn next_seq(&self) -> Result<Seq, StoreError> {
        Ok(self.tail()?.1)
    }

    /// Appends at `expected`. Returns false, and writes nothing, if the log does not end there.
    pub(super) fn append(&self, expected: Seq, records: &[Encoded]) -> Result<bool, StoreError> {
        let (segment, next) = self.tail()?;
        if next == expected {
            records.iter().zip(next..).try_for_each(|(record, seq)| record.insert(self.db, segment, seq))?;
        }
        Ok(next == expected)
    }

    /// Starts an empty log with what `parent` has before a position.
    pub(super) fn inherit(&self, parent: &Self, before: Seq) -> Result<(), StoreError> {
        let before = before.min(parent.next_seq()?);
        self.db
            .prepare_cached(
                "INSERT INTO spans SELECT ?1, first_seq, min(end_seq, ?2), segment FROM spans
                 WHERE thread = ?3 AND first_seq < ?2",
            )?
            .execute(params![self.thread, before, parent.thread])?;
        self.open_segment(before)
    }

    /// Gives the log a new segment of its own to append to.
    pub(super) fn open_segment(&self, first: Seq) -> Result<(), StoreError> {
        self.db
            .prepare_cached("INSERT INTO spans SELECT ?, ?, ?, coalesce(max(segment), 0) + 1 FROM spans")?
            .execute(params![self.thread, first, ReadQuery::END])?;
        Ok(())
    }

    /// Lets go of everything from `first_dropped` on, and erases what no other thread shares.
    pub(super) fn cut(&self, first_dropped: Seq) -> Result<(), StoreError> {
        let spans = self.spans()?;
        let place = params![self.thread, first_dropped];
        self.db.execute("DELETE FROM spans WHERE thread = ? AND first_seq >= ?", place)?;
        self.db.execute("UPDATE spans SET end_seq = ?2 WHERE thread = ?1 AND end_seq > ?2", place)?;
        let mut erase = self.db.prepare_cached(
            "DELETE FROM records
             WHERE segment = ?1 AND seq >= (SELECT coalesce(max(end_seq), 0) FROM spans WHERE segment = ?1)",
        )?;
        for span in spans.iter().filter(|span| span.end > first_dropped) {
            erase.execute([span.segment])?;
        }
        Ok(())
    }

    fn spans(&self) -> Result<Vec<Span>, StoreError> {
        let sql = "SELECT segment, first_seq, end_seq FROM spans WHERE thread = ? ORDER BY first_seq";
        let span = |row: &rusqlite::Row<'_>| Ok(Span { segment: row.get(0)?, first: row.get(1)?, end: row.get(2)? });
        Ok(self.db.prepare_cached(sql)?.query_map([self.thread], span)?.collect::<Result<_, _>>()?)
    }

    /// The thread's own segment, and the position of its next record.
    fn tail(&self) -> Result<(i64, Seq), StoreError> {
        let own = self.spans()?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?;
        let mut last = self.db.prepare_cached("SELECT max(seq) FROM records WHERE segment = ?")?;
        let last: Option<Seq> = last.query_row([own.segment], |row| row.get(0))?;
        Ok((own.segment, last.map_or(own.first, |last| last + 1)))
    }
}
