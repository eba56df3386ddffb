//! A thread as JSON lines: its facts, then each record of its log. Importing gives back the same thread.

use std::io::{BufRead, Read, Write};

use latigo_protocol::{SandboxPolicy, SortDirection, ThreadId};
use latigo_store::{FORMAT_VERSION, Origin, ReadQuery, Record, Settings, ThreadInfo};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Error, Harness, Host, folders::holds_home};

const RECORDS_AT_ONCE: usize = 256;
const MAX_LINE_BYTES: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header<T> {
    latigo_format: u32,
    /// Tells a whole file from one that was cut at the end of a line.
    records: u64,
    thread: T,
}

impl Harness {
    pub async fn export_thread(&self, id: ThreadId, mut out: impl Write) -> Result<(), Error> {
        let log = self.log(id);
        log.settle().await?;
        let end = log.store.read(id, ReadQuery::of(&[]).newest()).await?.first().map_or(0, |(last, _)| last + 1);
        write_line(
            &mut out,
            &Header { latigo_format: FORMAT_VERSION, records: end, thread: log.store.get(id).await? },
        )?;
        for start in (0..end).step_by(RECORDS_AT_ONCE) {
            let records = log
                .store
                .read(id, ReadQuery::of(&[]).within(start..end).page(SortDirection::Asc, RECORDS_AT_ONCE))
                .await?;
            records.iter().try_for_each(|(_, record)| write_line(&mut out, record))?;
        }
        Ok(out.flush()?)
    }

    /// Stores an exported thread under its own id, whole or not at all. A resumed thread keeps its policies, so
    /// one with more than the usual rights is refused unless it is `trusted`.
    pub async fn import_thread(&self, mut input: impl BufRead, trusted: bool) -> Result<ThreadId, Error> {
        let bad = |line, problem: String| Error::BadExport { line, problem };
        let header: Header<Value> = read_line(&mut input, 1)?.ok_or_else(|| bad(1, "the file is empty".into()))?;
        if header.latigo_format > FORMAT_VERSION {
            return Err(bad(1, format!("it is in format {}; upgrade Latigo to read it", header.latigo_format)));
        }
        let info: ThreadInfo = serde_json::from_value(header.thread).map_err(|error| bad(1, error.to_string()))?;
        if let Some(rights) = wide_rights(&info.settings, self.host()).filter(|_| !trusted) {
            return Err(Error::UntrustedImport(rights));
        }
        let mut records: Vec<Record> = Vec::new();
        while let Some(record) = read_line(&mut input, records.len() + 2)? {
            records.push(record);
        }
        if records.len() as u64 != header.records {
            return Err(bad(
                records.len() + 1,
                format!("it should have {} records, but has {}", header.records, records.len()),
            ));
        }
        let id = info.id;
        self.0.store.create(info, Origin::Records(records)).await?;
        Ok(id)
    }
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> std::io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    out.write_all(b"\n")
}

/// The next line that is not blank.
fn read_line<T: DeserializeOwned>(input: &mut impl BufRead, number: usize) -> Result<Option<T>, Error> {
    let mut line = Vec::new();
    while line.trim_ascii().is_empty() {
        line.clear();
        if input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    serde_json::from_slice(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)).map_err(|error| {
        Error::BadExport { line: number, problem: format!("it is not what `latigo threads export` writes: {error}") }
    })
}

fn wide_rights(settings: &Settings, host: &Host) -> Option<String> {
    let is_harmless = |key: &str, value: &Value| match key {
        "approval_policy" => true,
        "sandbox_mode" => value != "danger-full-access",
        _ => key.starts_with("model") && !key.starts_with("model_providers"),
    };
    let folder = settings.cwd.canonicalize().unwrap_or_else(|_| settings.cwd.clone());
    match &settings.sandbox_policy {
        policy @ (SandboxPolicy::DangerFullAccess | SandboxPolicy::ExternalSandbox { .. }) => Some(policy.to_string()),
        policy if policy.has_network() => Some("network access".into()),
        SandboxPolicy::WorkspaceWrite(workspace) if !workspace.writable_roots.is_empty() => {
            Some("further writable folders".into())
        }
        SandboxPolicy::WorkspaceWrite(_) if holds_home(&folder, host) => Some("writing to all of your home".into()),
        _ => {
            let (key, _) = settings.config.iter().find(|(key, value)| !is_harmless(key, value))?;
            Some(format!("its own `{key}` setting"))
        }
    }
}
