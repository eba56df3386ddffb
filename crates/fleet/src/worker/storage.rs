//! The worker's end of a task server's store. The store that it is given sees only the task and its sub-agents.

use latigo_protocol::{SessionSource, ThreadId};
use latigo_store::{Change, ListQuery, Origin, Record, StoreError, Then, ThreadStore, postgres::PostgresStore};
use serde_json::{Value, json};

use super::fault::Fault;
use crate::json::{decode, encode, text};

/// Gives the members of the response. A write whose outcome is unknown is never tried again, and ends the run.
pub(super) async fn serve(store: &PostgresStore, task: ThreadId, params: &Value) -> Result<Value, Fault> {
    match perform(store, task, params).await {
        Ok(result) => Ok(result),
        Err(Fault::Store(StoreError::NotFound(_))) => Ok(json!({ "refusal": "notFound" })),
        Err(Fault::Store(StoreError::Busy(_))) => Ok(json!({ "refusal": "busy" })),
        Err(fault) => Err(fault),
    }
}

async fn perform(store: &PostgresStore, task: ThreadId, params: &Value) -> Result<Value, Fault> {
    let thread: ThreadId = decode(&params["thread"])?;
    let records = || {
        let records = params["records"].as_array().into_iter().flatten();
        records.map(|record| serde_json::from_str(text(record))).collect::<Result<Vec<Record>, _>>()
    };
    let value = match text(&params["action"]) {
        "get" => encode(&store.get(thread).await?),
        "claim" => encode(&store.claim(thread).await?),
        "append" => {
            let then = if params["release"] == true { Then::Release } else { Then::Hold };
            store.append(decode(&params["lease"])?, &records()?, then).await?.into()
        }
        "read" => {
            let number = |name: &str| params[name].as_u64().unwrap_or_default();
            let (kinds, range) = (params["kinds"].as_i64().unwrap_or_default(), number("start")..number("end"));
            let found = store.read_json(thread, kinds, range, decode(&params["direction"])?, number("limit") as usize);
            found.await?.into_iter().map(|(seq, record)| json!([seq, record])).collect()
        }
        "create" => store.create(decode(&params["info"])?, Origin::Records(records()?)).await?.into(),
        "update" => match decode(&params["change"])? {
            // The task's own settings are the user's, and the server's copy has this machine's paths in it.
            Change::Settings(_) if thread == task => encode(&store.get(thread).await?),
            change => encode(&store.update(thread, change).await?),
        },
        "subAgents" => {
            let (parents, archived) = (decode(&params["parents"])?, params["archived"] == true);
            store.list(ListQuery { parents, archived, ..sub_agents() }).await?.iter().map(encode).collect()
        }
        action => return Err(Fault::Garbled(format!("the store has no action {action:.100}"))),
    };
    Ok(json!({ "value": value }))
}

pub(super) fn sub_agents() -> ListQuery {
    ListQuery { sources: vec![SessionSource::SUB_AGENT], limit: usize::MAX, ..ListQuery::default() }
}
