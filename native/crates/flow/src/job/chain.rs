//! Tells a failure: its reason, and the thunks that led to it.

use super::holdings::{Holdings, Reach};
use crate::definition::{self, HOST_PREFIX};
use crate::handle::Style;
use crate::semantics::Goal;
use crate::{Data, Fault, Handle, Interpreter};

/// Of a longer chain, as many thunks are shown from each end.
const ENDS_SHOWN: usize = 6;
const ARGUMENTS_SHOWN: usize = 6;

#[derive(Debug)]
pub enum Failure {
    /// The chain is outermost first.
    Failed {
        reason: String,
        chain: Vec<String>,
    },
    Interrupted,
}

pub struct Narrator<'a> {
    pub holdings: &'a Holdings<'a>,
    pub interpreter: &'a Interpreter,
}

impl Narrator<'_> {
    pub fn tell(&self, fault: Fault, path: &[Goal]) -> Failure {
        let reason = match fault {
            Fault::Interrupted => return Failure::Interrupted,
            Fault::Failed(reason) => reason,
            Fault::Missing(objects) => match objects[0] {
                object if self.holdings.was_damaged(object) => format!(
                    "The object {object} is damaged: it does not match its hash, and nothing in \
                     this job makes it."
                ),
                object => format!(
                    "The object {object} is not to be had, and nothing in this job makes it. \
                     Either it was evicted, or its handle is forged."
                ),
            },
        };
        let mut thunks = Vec::new();
        for (place, goal) in path.iter().enumerate() {
            match (goal, path.get(place + 1)) {
                // Its arguments say more once they have been evaluated.
                (Goal::Force(_), Some(Goal::Run(_))) => {}
                (Goal::Force(thunk) | Goal::Reselect(thunk, _), _) => thunks.push(*thunk),
                (Goal::Run(input) | Goal::Rerun(input, _), _) => thunks.push(input.application()),
                _ => {}
            }
        }
        let hidden = thunks.len().saturating_sub(2 * ENDS_SHOWN);
        if hidden > 0 {
            thunks.drain(ENDS_SHOWN..ENDS_SHOWN + hidden);
        }
        let mut chain: Vec<_> = thunks.into_iter().map(|thunk| self.describe(thunk)).collect();
        if hidden > 0 {
            chain.insert(ENDS_SHOWN, format!("... {hidden} more ..."));
        }
        Failure::Failed { reason, chain }
    }

    fn describe(&self, thunk: Handle) -> String {
        let definition = self.holdings.load(thunk.object(), Reach::Near).ok();
        match (thunk.style(), definition.as_ref().map(Data::entries)) {
            (Some(Style::Application), Some([_, procedure, arguments @ ..])) => {
                let shown = arguments.iter().take(ARGUMENTS_SHOWN).map(Handle::to_string);
                let rest = (arguments.len() > ARGUMENTS_SHOWN).then(|| "...".to_owned());
                format!(
                    "{}({})",
                    self.name(*procedure),
                    Vec::from_iter(shown.chain(rest)).join(", ")
                )
            }
            (Some(Style::Selection), Some(entries))
                if let Ok((target, selector)) = definition::selection(entries) =>
            {
                format!("select({target}, {selector})")
            }
            _ => thunk.to_string(),
        }
    }

    fn name(&self, procedure: Handle) -> String {
        let of_host = || {
            let code = self.holdings.load(procedure.object(), Reach::Near).ok()?.to_bytes();
            Some(
                str::from_utf8(code.strip_prefix(HOST_PREFIX)?).ok()?.split(' ').next()?.to_owned(),
            )
        };
        let of_module = || self.interpreter.warm(procedure)?.name.clone();
        let name = of_module().or_else(of_host).map(|it| it.trim_end_matches(".wasm").to_owned());
        name.unwrap_or_else(|| procedure.to_string())
    }
}
