//! Candid's text form, with errors that say where.

use candid::types::{Type, TypeInner};
use candid::{IDLArgs, IDLValue, TypeEnv};
use pyo3::PyResult;

use super::{invalid, resolve};

/// The library parses, checks and prints by recursion. This is stack enough for any text that a
/// command line or a message can hold; only the part that is used is ever touched.
const STACK: usize = 1 << 30;

pub fn parse<T>(text: &str, parser: impl FnOnce(&str) -> candid_parser::Result<T>) -> PyResult<T> {
    stacker::grow(STACK, || parser(text)).map_err(|error| {
        let report = error.report();
        let Some(label) = report.labels.first() else { return invalid(error) };
        let before = &text[..text.floor_char_boundary(label.range.start)];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().map_or(0, |it| it.chars().count()) + 1;
        let expected = report.notes.first().map_or(String::new(), |note| format!(". {note}"));
        invalid(format!("line {line}, column {column}: {}{expected}", label.message))
    })
}

pub fn format(values: &IDLArgs) -> PyResult<String> {
    Ok(stacker::grow(STACK, || values.to_string()))
}

/// Candid drops a field that the type lacks. In what a person typed, that is a slip worth naming.
pub fn check_fields(value: &IDLValue, env: &TypeEnv, ty: &Type) -> Result<(), String> {
    super::check_depth().map_err(|_| "the value is nested too deeply")?;
    let (given, declared) = match (value, resolve(env, ty).as_ref()) {
        (IDLValue::Opt(inner), TypeInner::Opt(ty)) => return check_fields(inner, env, ty),
        (IDLValue::Vec(items), TypeInner::Vec(ty)) => {
            return items.iter().try_for_each(|item| check_fields(item, env, ty));
        }
        (IDLValue::Record(given), TypeInner::Record(declared)) => (&given[..], declared.clone()),
        (IDLValue::Variant(given), TypeInner::Variant(declared)) => {
            (std::slice::from_ref(&*given.0), declared.clone())
        }
        _ => return Ok(()),
    };
    given.iter().try_for_each(|field| match declared.iter().find(|it| *it.id == field.id) {
        Some(declared) => check_fields(&field.val, env, &declared.ty),
        None => {
            let names: Vec<_> = declared.iter().map(|it| it.id.to_string()).collect();
            Err(format!("there is no field {}; the fields are {}", field.id, names.join(", ")))
        }
    })
}
