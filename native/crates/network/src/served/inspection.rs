//! What a replica tells the dashboard and Cannery's own routes. Asking makes no block.

use std::sync::atomic::Ordering::Relaxed;

use cannery_protocol::{LogRecord, Principal};
use cannery_subnet::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::replica::Replica;
use crate::description::summarize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Question {
    Trace(String),
    Calls {
        limit: usize,
        canister: Option<Principal>,
    },
    Canister(Principal),
    Canisters {
        offset: usize,
        limit: usize,
        #[serde(default)]
        containing: String,
    },
    Blocks(usize),
    Totals,
}

impl Replica {
    pub(super) fn inspect(&self, question: Question, state: &State) -> Option<Value> {
        Some(match question {
            Question::Trace(name) => {
                let trace = self.traces.lock().find(&name)?.clone();
                trace.to_json()?
            }
            Question::Calls { limit, canister } => self.traces.lock().list(limit, canister),
            Question::Canister(id) => self.canister(id, state)?,
            Question::Canisters { offset, limit, containing } => {
                let matches =
                    |id: &Principal| containing.is_empty() || id.to_text().contains(&containing);
                let ids: Vec<_> = state.users_canisters().filter(matches).collect();
                let page = ids.iter().skip(offset).take(limit).filter_map(|&id| state.canister(id));
                json!({ "total": ids.len(), "canisters": page.map(|it| summarize(&it, state)).collect::<Value>() })
            }
            Question::Blocks(limit) => self.activity.lock().blocks(limit),
            Question::Totals => {
                let mut totals = self.activity.lock().totals();
                totals["queries"] = self.queries_answered.load(Relaxed).into();
                totals["canisters"] = state.canister_count().into();
                totals["memory_bytes"] = state.memory_bytes().into();
                totals
            }
        })
    }

    fn canister(&self, id: Principal, state: &State) -> Option<Value> {
        let canister = state.canister(id)?;
        let candid = canister.module().and_then(|it| it.metadata.get("candid:service"));
        let methods = canister.module().into_iter().flat_map(|it| it.methods());
        let record = |it: &LogRecord| json!({ "index": it.index, "time_ns": it.time, "content": hex::encode(&it.content) });
        let mut answer = summarize(&canister, state);
        answer["candid"] = candid.map(|it| String::from_utf8_lossy(&it.content)).into();
        answer["methods"] = methods.map(|(name, kind)| json!([name, kind.to_string()])).collect();
        answer["logs"] = canister.log.records().map(record).collect();
        answer["history"] = self.activity.lock().history(&canister, state);
        Some(answer)
    }
}
