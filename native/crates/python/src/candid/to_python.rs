//! Candid values as Python values.

use candid::types::value::IDLField;
use candid::types::{Field, Label, Type, TypeInner};
use candid::{IDLValue, Principal, TypeEnv};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};

use super::{PRINCIPAL, SOME, admits_null, check_depth, helper, resolve};

type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// No result is `None`, and several are a tuple.
pub fn results<'py>(
    py: Python<'py>,
    values: Vec<IDLValue>,
    env: &TypeEnv,
    types: &[Type],
) -> Object<'py> {
    let mut results = values.into_iter().zip(types).map(|(value, ty)| convert(py, value, env, ty));
    match types.len() {
        0 | 1 => results.next().unwrap_or_else(|| Ok(py.None().into_bound(py))),
        _ => PyTuple::new(py, results.collect::<PyResult<Vec<_>>>()?)?.into_bound_py_any(py),
    }
}

fn convert<'py>(py: Python<'py>, value: IDLValue, env: &TypeEnv, ty: &Type) -> Object<'py> {
    use IDLValue as Value;
    check_depth()?;
    let ty = resolve(env, ty);
    match (value, ty.as_ref()) {
        (Value::Null | Value::None | Value::Reserved, _) => Ok(py.None().into_bound(py)),
        (Value::Bool(it), _) => it.into_bound_py_any(py),
        (Value::Text(it), _) => it.into_bound_py_any(py),
        (Value::Nat(it), _) => it.0.into_bound_py_any(py),
        (Value::Int(it), _) => it.0.into_bound_py_any(py),
        (Value::Nat8(it), _) => it.into_bound_py_any(py),
        (Value::Nat16(it), _) => it.into_bound_py_any(py),
        (Value::Nat32(it), _) => it.into_bound_py_any(py),
        (Value::Nat64(it), _) => it.into_bound_py_any(py),
        (Value::Int8(it), _) => it.into_bound_py_any(py),
        (Value::Int16(it), _) => it.into_bound_py_any(py),
        (Value::Int32(it), _) => it.into_bound_py_any(py),
        (Value::Int64(it), _) => it.into_bound_py_any(py),
        (Value::Float32(it), _) => it.into_bound_py_any(py),
        (Value::Float64(it), _) => it.into_bound_py_any(py),
        (Value::Blob(it), _) => PyBytes::new(py, &it).into_bound_py_any(py),
        (Value::Principal(it) | Value::Service(it), _) => principal(py, it),
        (Value::Func(service, method), _) => {
            (principal(py, service)?, method).into_bound_py_any(py)
        }
        (Value::Opt(inner), TypeInner::Opt(ty)) => {
            let inner = convert(py, *inner, env, ty)?;
            // Where the content can itself be `None`, a bare value would not say which it is.
            if admits_null(env, ty) {
                helper(py, &SOME, "Some")?.call1((inner,))
            } else {
                Ok(inner)
            }
        }
        (Value::Vec(items), TypeInner::Vec(ty)) => {
            let items = items.into_iter().map(|item| convert(py, item, env, ty));
            let list = PyList::new(py, items.collect::<PyResult<Vec<_>>>()?)?;
            match *resolve(env, ty) {
                TypeInner::Nat8 => py.get_type::<PyBytes>().call1((list,)),
                _ => list.into_bound_py_any(py),
            }
        }
        (Value::Record(values), TypeInner::Record(fields)) => {
            let dict = by_name(py, values, env, fields)?;
            let is_positional = (0..).zip(fields).all(|(place, field)| field.id.get_id() == place);
            match is_positional && !fields.is_empty() {
                true => dict.values().to_tuple().into_bound_py_any(py),
                false => dict.into_bound_py_any(py),
            }
        }
        (Value::Variant(case), TypeInner::Variant(cases)) => {
            by_name(py, [*case.0], env, cases)?.into_bound_py_any(py)
        }
        (value, ty) => unreachable!("{value} was decoded as {ty}"),
    }
}

fn by_name<'py>(
    py: Python<'py>,
    values: impl IntoIterator<Item = IDLField>,
    env: &TypeEnv,
    fields: &[Field],
) -> PyResult<Bound<'py, PyDict>> {
    let dict = PyDict::new(py);
    for IDLField { id, val } in values {
        let Some(field) = fields.iter().find(|field| *field.id == id) else { continue };
        let value = convert(py, val, env, &field.ty)?;
        match &*field.id {
            Label::Named(name) => dict.set_item(name, value)?,
            Label::Id(number) | Label::Unnamed(number) => dict.set_item(number, value)?,
        }
    }
    Ok(dict)
}

fn principal(py: Python<'_>, principal: Principal) -> Object<'_> {
    helper(py, &PRINCIPAL, "Principal")?.call_method1("from_bytes", (principal.as_slice(),))
}
