//! Python values as Candid values of a given type.

use candid::types::value::{IDLField, VariantValue};
use candid::types::{Field, Label, Type, TypeInner};
use candid::{IDLValue, Principal, TypeEnv};
use num_bigint::{BigInt, BigUint};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyByteArray, PyBytes, PyDict, PyList, PyMemoryView, PyString, PyTuple};

use super::{SOME, admits_null, check_depth, helper, invalid, one_line, resolve};

/// What is wrong, and where: the way down to it, innermost step first.
struct Mismatch {
    problem: String,
    steps: Vec<String>,
}

type Converted<T = IDLValue> = Result<T, Mismatch>;

impl From<PyErr> for Mismatch {
    fn from(error: PyErr) -> Self {
        Python::attach(|py| mismatch(error.value(py).to_string()))
    }
}

fn mismatch(problem: String) -> Mismatch {
    Mismatch { problem, steps: Vec::new() }
}

fn at(step: impl FnOnce() -> String) -> impl FnOnce(Mismatch) -> Mismatch {
    |mut mismatch| {
        mismatch.steps.push(step());
        mismatch
    }
}

pub fn arguments(
    values: &Bound<PyTuple>,
    env: &TypeEnv,
    types: &[Type],
) -> PyResult<Vec<IDLValue>> {
    let none = std::iter::repeat(values.py().None().into_bound(values.py()));
    let argument = |(number, (ty, value))| {
        convert(&value, env, ty).map_err(|Mismatch { problem, steps }| {
            let path: String = steps.into_iter().rev().take(20).collect();
            invalid(format!("argument {number}{path}: {problem}"))
        })
    };
    (1..).zip(types.iter().zip(values.iter().chain(none))).map(argument).collect()
}

fn convert(value: &Bound<PyAny>, env: &TypeEnv, declared: &Type) -> Converted {
    check_depth()?;
    let wrong = || {
        static DESCRIBE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let described = helper(value.py(), &DESCRIBE, "describe").and_then(|it| it.call1((value,)));
        let value = described.map(|it| it.to_string()).unwrap_or_default();
        mismatch(format!("{value} is not a {:.200}", one_line(declared)))
    };
    // Python's `True` is a number too, but passing it for one is surely a slip.
    macro_rules! number {
        ($Case:ident, $Rust:ty) => {
            match value.extract::<$Rust>() {
                Ok(number) if !value.is_instance_of::<PyBool>() => IDLValue::$Case(number.into()),
                _ => return Err(wrong()),
            }
        };
    }
    Ok(match resolve(env, declared).as_ref() {
        TypeInner::Reserved => IDLValue::Reserved,
        TypeInner::Null if value.is_none() => IDLValue::Null,
        TypeInner::Bool => IDLValue::Bool(value.cast::<PyBool>().map_err(|_| wrong())?.is_true()),
        TypeInner::Nat => number!(Nat, BigUint),
        TypeInner::Int => number!(Int, BigInt),
        TypeInner::Nat8 => number!(Nat8, u8),
        TypeInner::Nat16 => number!(Nat16, u16),
        TypeInner::Nat32 => number!(Nat32, u32),
        TypeInner::Nat64 => number!(Nat64, u64),
        TypeInner::Int8 => number!(Int8, i8),
        TypeInner::Int16 => number!(Int16, i16),
        TypeInner::Int32 => number!(Int32, i32),
        TypeInner::Int64 => number!(Int64, i64),
        TypeInner::Float32 if value.extract().is_ok_and(overflows_float32) => return Err(wrong()),
        TypeInner::Float32 => number!(Float32, f32),
        TypeInner::Float64 => number!(Float64, f64),
        TypeInner::Text => IDLValue::Text(value.extract().map_err(|_| wrong())?),
        TypeInner::Principal => IDLValue::Principal(principal(value)?.ok_or_else(wrong)?),
        TypeInner::Service(_) => IDLValue::Service(principal(value)?.ok_or_else(wrong)?),
        TypeInner::Func(_) => {
            let (service, method): (Bound<PyAny>, String) = value.extract().map_err(|_| wrong())?;
            IDLValue::Func(principal(&service)?.ok_or_else(wrong)?, method)
        }
        TypeInner::Opt(_) if value.is_none() => IDLValue::None,
        TypeInner::Opt(inner) if value.is_instance(helper(value.py(), &SOME, "Some")?)? => {
            IDLValue::Opt(convert(&value.getattr("value")?, env, inner)?.into())
        }
        TypeInner::Opt(inner) => IDLValue::Opt(convert(value, env, inner)?.into()),
        TypeInner::Vec(item) => vector(value, env, item)?.ok_or_else(wrong)?,
        TypeInner::Record(fields) => record(&as_dict(value)?.ok_or_else(wrong)?, env, fields)?,
        TypeInner::Variant(cases) => variant(value, env, cases)?.ok_or_else(wrong)?,
        _ => return Err(wrong()),
    })
}

fn overflows_float32(number: f64) -> bool {
    number.is_finite() && (number as f32).is_infinite()
}

fn principal(value: &Bound<PyAny>) -> Converted<Option<Principal>> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(Principal::from_text(text.to_cow()?).ok());
    }
    let Some(method) = value.get_type().getattr_opt(intern!(value.py(), "__principal__"))? else {
        return Ok(None);
    };
    let bytes = method.call1((value,))?.call_method0(intern!(value.py(), "__bytes__"))?;
    Ok(Principal::try_from_slice(&bytes.extract::<Vec<u8>>()?).ok())
}

fn vector(value: &Bound<PyAny>, env: &TypeEnv, item: &Type) -> Converted<Option<IDLValue>> {
    let is_blob = *resolve(env, item) == TypeInner::Nat8;
    let is_bytes = value.is_instance_of::<PyBytes>()
        || value.is_instance_of::<PyByteArray>()
        || value.is_instance_of::<PyMemoryView>();
    if is_blob && is_bytes {
        let bytes = value.py().get_type::<PyBytes>().call1((value,))?;
        return Ok(Some(IDLValue::Blob(bytes.extract()?)));
    }
    if !value.is_instance_of::<PyList>() && !value.is_instance_of::<PyTuple>() {
        return Ok(None);
    }
    let element = |(index, value): (usize, PyResult<Bound<PyAny>>)| {
        convert(&value?, env, item).map_err(at(|| format!("[{index}]")))
    };
    Ok(Some(IDLValue::Vec(value.try_iter()?.enumerate().map(element).collect::<Converted<_>>()?)))
}

/// A record's fields by name or position, from whatever stands for one.
fn as_dict<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
    static FIELDS_OF: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    match value.cast::<PyDict>() {
        Ok(dict) => Ok(Some(dict.clone())),
        Err(_) => {
            Ok(helper(value.py(), &FIELDS_OF, "fields_of")?.call1((value,))?.cast_into().ok())
        }
    }
}

/// The field that a key names. `from_` stands for `from`, which no attribute can be called.
fn find<'a>(key: &Bound<PyAny>, fields: &'a [Field]) -> Converted<(usize, &'a Field)> {
    let named = |label: Label| fields.iter().enumerate().find(|(_, field)| *field.id == label);
    let found = match key.extract::<String>() {
        Ok(name) => named(Label::Named(name.clone()))
            .or_else(|| named(Label::Named(name.strip_suffix('_')?.to_owned()))),
        Err(_) => key.extract().ok().and_then(|number| named(Label::Id(number))),
    };
    found.ok_or_else(|| {
        static SUGGEST: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let names: Vec<_> = fields.iter().map(|field| field.id.to_string()).collect();
        let suggest = SUGGEST.import(key.py(), "cannery_emulator.errors", "suggest");
        match suggest.and_then(|it: &Bound<PyAny>| it.call1((key.to_string(), names))) {
            Ok(advice) => mismatch(format!("there is no field {key:?}. {advice}")),
            Err(error) => error.into(),
        }
    })
}

fn field(value: &Bound<PyAny>, env: &TypeEnv, Field { id, ty }: &Field) -> Converted<IDLField> {
    let val = convert(value, env, ty).map_err(at(|| format!(".{id}")))?;
    Ok(IDLField { id: (**id).clone(), val })
}

fn record(dict: &Bound<PyDict>, env: &TypeEnv, fields: &[Field]) -> Converted {
    let mut given = vec![None; fields.len()];
    for (key, value) in dict {
        let (index, field) = find(&key, fields)?;
        if given[index].replace(value).is_some() {
            return Err(mismatch(format!("the field '{}' is given twice", field.id)));
        }
    }
    let complete = |(declared, value): (&Field, Option<Bound<PyAny>>)| match value {
        Some(value) => field(&value, env, declared),
        None if admits_null(env, &declared.ty) => {
            field(dict.py().None().bind(dict.py()), env, declared)
        }
        None => Err(mismatch(format!("the field '{}' is missing", declared.id))),
    };
    Ok(IDLValue::Record(fields.iter().zip(given).map(complete).collect::<Converted<_>>()?))
}

/// A dict with one key, or just the name of a case that carries nothing.
fn variant(value: &Bound<PyAny>, env: &TypeEnv, cases: &[Field]) -> Converted<Option<IDLValue>> {
    let (key, content) = match value.cast::<PyDict>() {
        Ok(dict) if dict.len() == 1 => dict.iter().next().expect("it has one item"),
        _ if value.is_instance_of::<PyString>() => {
            (value.clone(), value.py().None().into_bound(value.py()))
        }
        _ => return Ok(None),
    };
    let (index, case) = find(&key, cases)?;
    Ok(Some(IDLValue::Variant(VariantValue(field(&content, env, case)?.into(), index as u64))))
}
