//! Candid interfaces, and the conversion of Python's values to Candid's and back.

mod from_python;
mod shapes;
mod text;
mod to_python;

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use candid::types::subtype::{OptReport, subtype_with_config};
use candid::types::{FuncMode, Type, TypeInner};
use candid::{DecoderConfig, IDLArgs, TypeEnv};
use candid_parser::IDLProg;
use lru::LruCache;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

use self::text::on_large_stack;
use crate::errors::{CandidError, guard};

/// An interface as text. Parsed types cannot cross threads, so each thread parses for itself.
struct Source {
    id: u64,
    service: String,
    /// The `candid:args` section, for a service that does not list its init arguments itself.
    init: Option<String>,
}

struct Parsed {
    env: TypeEnv,
    /// Enough to follow the longest chain of types, which encoding does by recursion.
    stack_bytes: usize,
    init: Option<Vec<Type>>,
    methods: Vec<(String, candid::types::Function)>,
}

thread_local! {
    static PARSED: RefCell<LruCache<u64, Rc<Parsed>>> =
        RefCell::new(LruCache::new(NonZeroUsize::new(256).unwrap()));
}

fn invalid(error: impl std::fmt::Display) -> PyErr {
    CandidError::new_err(error.to_string())
}

impl Source {
    fn parsed(&self) -> PyResult<Rc<Parsed>> {
        PARSED.with_borrow_mut(|cache| {
            cache
                .try_get_or_insert(self.id, || on_large_stack(|| self.parse()).map(Rc::new))
                .cloned()
        })
    }

    fn parse(&self) -> PyResult<Parsed> {
        let mut env = TypeEnv::new();
        let program: IDLProg = text::parse(&self.service, str::parse)?;
        let actor = candid_parser::check_prog(&mut env, &program).map_err(invalid)?;
        let actor = actor.ok_or_else(|| invalid("it declares no service"))?;
        let init = match (actor.as_ref(), &self.init) {
            (TypeInner::Class(init, _), _) => Some(init.clone()),
            (_, Some(source)) => {
                let (arguments, service_env) = (text::parse(source, str::parse)?, env.clone());
                let checked =
                    candid_parser::typing::check_init_args(&mut env, &service_env, &arguments);
                Some(checked.map_err(invalid)?)
            }
            _ => None,
        };
        let types = text::count_types(env.0.values().chain([&actor]).chain(init.iter().flatten()))?;
        let function = |(name, ty): &(String, Type)| Ok((name.clone(), env.as_func(ty)?.clone()));
        let methods = env.as_service(&actor).and_then(|it| it.iter().map(function).collect());
        Ok(Parsed {
            methods: methods.map_err(invalid)?,
            stack_bytes: (types + 512) * 1024,
            env,
            init,
        })
    }
}

#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Interface(Arc<Source>);

#[pymethods]
impl Interface {
    #[new]
    #[pyo3(signature = (service, init = None))]
    fn new(service: String, init: Option<String>) -> PyResult<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let source = Source { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), service, init };
        guard(|| source.parsed())?;
        Ok(Self(Arc::new(source)))
    }

    #[getter]
    fn text(&self) -> &str {
        &self.0.service
    }

    #[staticmethod]
    fn with_imports(path: PathBuf) -> PyResult<Self> {
        let flatten = || {
            let (env, actor, _) = candid_parser::check_file(&path).map_err(invalid)?;
            text::count_types(env.0.values().chain(&actor))?;
            Ok(candid::pretty::candid::compile(&env, &actor))
        };
        Self::new(on_large_stack(flatten)?, None)
    }

    #[staticmethod]
    fn management() -> PyResult<Self> {
        let service = Some(cannery_subnet::management_service());
        Self::new(candid::pretty::candid::compile(&TypeEnv::new(), &service), None)
    }

    fn methods(&self) -> PyResult<Vec<(String, Signature)>> {
        let signature = |(place, (name, function)): (usize, &(String, candid::types::Function))| {
            let is_query = |mode: &FuncMode| *mode != FuncMode::Oneway;
            let is_query = function.modes.iter().any(is_query);
            (name.clone(), Signature { source: self.0.clone(), method: Some(place), is_query })
        };
        Ok(self.0.parsed()?.methods.iter().enumerate().map(signature).collect())
    }

    fn breaks(&self, older: &Self) -> PyResult<Vec<(String, String)>> {
        let check = || {
            let (new, old) = (self.0.parsed()?, older.0.parsed()?);
            let mut env = new.env.clone();
            let function = |it: &candid::types::Function| Type::from(TypeInner::Func(it.clone()));
            let mut problems = Vec::new();
            for (name, was) in &old.methods {
                let was = env.merge_type(old.env.clone(), function(was));
                let problem = match new.methods.iter().find(|(other, _)| other == name) {
                    Some((_, is)) => {
                        let mut seen = Default::default();
                        subtype_with_config(OptReport::Error, &mut seen, &env, &function(is), &was)
                            .err()
                            .map(|error| one_line(&format!("{error:#}")))
                    }
                    None => Some("it is gone".into()),
                };
                problems.extend(problem.map(|problem| (name.clone(), problem)));
                env = new.env.clone();
            }
            Ok(problems)
        };
        guard(|| on_large_stack(check))
    }

    fn init(&self) -> PyResult<Option<Signature>> {
        let signature = Signature { source: self.0.clone(), method: None, is_query: false };
        Ok(self.0.parsed()?.init.is_some().then_some(signature))
    }
}

/// The types of one method, or of the init arguments.
#[pyclass(frozen, module = "cannery_emulator._native")]
pub struct Signature {
    source: Arc<Source>,
    method: Option<usize>,
    #[pyo3(get)]
    is_query: bool,
}

impl Signature {
    /// Gives `work` the environment, the argument types and the result types.
    fn with<T>(&self, work: impl FnOnce(&TypeEnv, &[Type], &[Type]) -> PyResult<T>) -> PyResult<T> {
        guard(|| {
            let parsed = self.source.parsed()?;
            stacker::maybe_grow(parsed.stack_bytes, parsed.stack_bytes + (8 << 20), || {
                match self.method.map(|place| &parsed.methods[place].1) {
                    Some(function) => work(&parsed.env, &function.args, &function.rets),
                    None => work(&parsed.env, parsed.init.as_deref().unwrap_or_default(), &[]),
                }
            })
        })
    }
}

/// A reply is a canister's, and a few bytes of it can stand for a value without end.
fn decoder_config(bytes: &[u8]) -> DecoderConfig {
    let mut config = DecoderConfig::new();
    config.set_decoding_quota(50_000_000 + 2_000 * bytes.len()).set_full_error_message(false);
    config
}

fn encode(values: &Bound<PyTuple>, env: &TypeEnv, types: &[Type]) -> PyResult<Vec<u8>> {
    check_count(values.len(), env, types)?;
    let args = from_python::arguments(values, env, types)?;
    IDLArgs { args }.to_bytes_with_types(env, types).map_err(invalid)
}

fn decode(bytes: &[u8], env: &TypeEnv, types: &[Type]) -> PyResult<IDLArgs> {
    IDLArgs::from_bytes_with_types_with_config(bytes, env, types, &decoder_config(bytes))
        .map_err(|error| invalid(format!("the bytes are not {}: {error:#}", show(types))))
}

/// Trailing arguments may be left out where their types allow `null`.
fn check_count(given: usize, env: &TypeEnv, types: &[Type]) -> PyResult<()> {
    match types.get(given..) {
        Some(rest) if rest.iter().all(|ty| admits_null(env, ty)) => Ok(()),
        _ => Err(invalid(format!(
            "it takes {}, but {given} {} given",
            show(types),
            if given == 1 { "argument was" } else { "arguments were" }
        ))),
    }
}

fn resolve(env: &TypeEnv, ty: &Type) -> Type {
    env.trace_type(ty).expect("the interface was checked")
}

fn admits_null(env: &TypeEnv, ty: &Type) -> bool {
    matches!(resolve(env, ty).as_ref(), TypeInner::Opt(_) | TypeInner::Null | TypeInner::Reserved)
}

fn one_line(it: &impl ToString) -> String {
    it.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn show(types: &[Type]) -> String {
    format!("({})", types.iter().map(one_line).collect::<Vec<_>>().join(", "))
}

/// Values nest as deep as their makers like, and the stack does not.
fn check_depth() -> PyResult<()> {
    match stacker::remaining_stack() {
        Some(..0x4_0000) => Err(invalid("the value is nested too deeply")),
        _ => Ok(()),
    }
}

/// Something from `cannery_emulator.values`.
fn helper<'py>(
    py: Python<'py>,
    cell: &'static PyOnceLock<Py<PyAny>>,
    name: &str,
) -> PyResult<&'py Bound<'py, PyAny>> {
    cell.import(py, "cannery_emulator.values", name)
}

static PRINCIPAL: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
static SOME: PyOnceLock<Py<PyAny>> = PyOnceLock::new();

#[pymethods]
impl Signature {
    fn encode(&self, values: &Bound<PyTuple>) -> PyResult<Vec<u8>> {
        self.with(|env, types, _| encode(values, env, types))
    }

    fn decode<'py>(&self, py: Python<'py>, reply: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        self.with(|env, _, types| {
            to_python::results(py, decode(reply, env, types)?.args, env, types)
        })
    }

    fn parse(&self, arguments: &str) -> PyResult<Vec<u8>> {
        let parse = |env: &TypeEnv, types: &[Type], _: &[Type]| {
            let values = text::parse(arguments, candid_parser::parse_idl_args)?;
            check_count(values.args.len(), env, types)?;
            let mut typed = Vec::new();
            for (number, (value, ty)) in (1..).zip(values.args.iter().zip(types)) {
                let at = |error: String| invalid(format!("argument {number}: {error}"));
                text::check_typed(value, env, ty).map_err(at)?;
                typed.push(
                    value.annotate_type(true, env, ty).map_err(|error| at(format!("{error:#}")))?,
                );
            }
            IDLArgs { args: typed }.to_bytes_with_types(env, types).map_err(invalid)
        };
        on_large_stack(|| self.with(parse))
    }

    fn format(&self, reply: &[u8]) -> PyResult<String> {
        self.with(|env, _, types| {
            let values = decode(reply, env, types)?;
            on_large_stack(|| Ok(values.to_string()))
        })
    }

    fn decode_arguments<'py>(&self, py: Python<'py>, arg: &[u8]) -> PyResult<Bound<'py, PyAny>> {
        self.with(|env, types, _| to_python::results(py, decode(arg, env, types)?.args, env, types))
    }

    fn format_arguments(&self, arg: &[u8]) -> PyResult<String> {
        self.with(|env, types, _| {
            let values = decode(arg, env, types)?;
            on_large_stack(|| Ok(values.to_string()))
        })
    }

    fn encode_results(&self, values: &Bound<PyTuple>) -> PyResult<Vec<u8>> {
        self.with(|env, _, types| encode(values, env, types))
    }

    fn types(&self) -> PyResult<String> {
        self.with(|env, arguments, results| {
            Ok(shapes::describe(env, arguments, results).to_string())
        })
    }

    fn __str__(&self) -> PyResult<String> {
        let mode = if self.is_query { " query" } else { "" };
        self.with(|_, arguments, results| {
            Ok(format!("{} -> {}{mode}", show(arguments), show(results)))
        })
    }
}

#[pyfunction]
pub fn parse_untyped(arguments: &str) -> PyResult<Vec<u8>> {
    on_large_stack(|| {
        text::parse(arguments, candid_parser::parse_idl_args)?.to_bytes().map_err(invalid)
    })
}

#[pyfunction]
pub fn format_untyped(reply: &[u8]) -> PyResult<String> {
    let values = guard(|| {
        IDLArgs::from_bytes_with_config(reply, &decoder_config(reply))
            .map_err(|error| invalid(format!("{error:#}")))
    })?;
    on_large_stack(|| Ok(values.to_string()))
}
