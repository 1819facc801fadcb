//! One invocation: its inputs gathered, and then its run.

use std::pin::Pin;
use std::sync::Arc;

use cannery_engine::Procedure;
use cannery_protocol::KIB;

use super::holdings::{Gathered, Holdings, Reach};
use crate::definition::{HOST_PREFIX, application};
use crate::store::Memo;
use crate::{Data, Fault, Handle, Limits, Outcome, Runtime, Value};

/// Copying more than this into a procedure takes longer than starting a thread.
const SMALL_INPUT: u64 = 64 * KIB;

/// It has all that it needs, so it will not wait for anything once it has begun.
pub struct Invocation {
    input: Handle,
    limits: Limits,
    procedure: Handle,
    /// `None` if the back end is to run it.
    compiled: Option<Arc<Procedure>>,
    gathered: Gathered,
}

pub type Run<'a> = Pin<Box<dyn Future<Output = Result<Memo, Fault>> + Send + 'a>>;

impl Invocation {
    /// A procedure that is yet to be compiled is not near.
    pub fn gather(
        input: Handle,
        reach: Reach,
        runtime: &Runtime,
        holdings: &Holdings,
    ) -> Result<Self, Fault> {
        let backend = holdings.backend;
        let gathered =
            holdings.gather(input, reach, |it| backend.is_remote() && backend.holds(it))?;
        let (limits, procedure) = application(gathered.objects[&input].entries())?;
        let code = match gathered.objects.get(&procedure) {
            Some(Data::Blob(code)) => code,
            _ => procedure.literal().unwrap_or_default(),
        };
        let compiled = match reach {
            _ if backend.is_remote() || code.starts_with(HOST_PREFIX) => None,
            Reach::Near => {
                Some(runtime.interpreter.warm(procedure).ok_or_else(|| Fault::missing(procedure))?)
            }
            Reach::Far => Some(runtime.interpreter.compile(procedure, code)?),
        };
        Ok(Self { input, limits, procedure, compiled, gathered })
    }

    pub fn is_wasm(&self) -> bool {
        self.compiled.is_some()
    }

    pub fn is_small(&self) -> bool {
        self.gathered.bytes - self.procedure.stored_bytes() <= SMALL_INPUT
    }

    /// Wasm yields now and then, and the back end never does. What comes of it is stored.
    pub fn run<'a>(self, runtime: &'a Runtime, holdings: &'a Holdings) -> Run<'a> {
        Box::pin(async move {
            let Self { input, limits, compiled, gathered, .. } = self;
            let Outcome { output, made, mut left, instructions } = match compiled {
                Some(procedure) => {
                    runtime.interpreter.run(procedure, limits, input, gathered.objects).await?
                }
                None => {
                    let held: Vec<_> = gathered.held.into_iter().collect();
                    holdings.backend.run(Value::with_objects(input, gathered.objects), &held)?
                }
            };
            left.extend(made.keys());
            let memo = Memo { output, made: left, instructions, input_bytes: gathered.bytes };
            runtime.store.put(made);
            runtime.store.remember(input, memo.clone());
            Ok(memo)
        })
    }
}
