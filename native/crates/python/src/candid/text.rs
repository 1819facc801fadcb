//! Candid's text form, with errors that say where.

use candid::types::{Type, TypeInner};
use candid::{IDLValue, TypeEnv};
use candid_parser::token::{Token, Tokenizer};
use pyo3::PyResult;

use super::{invalid, one_line, resolve};
use crate::errors::guard;

/// The library parses, checks and prints by recursion. This is stack enough for any text that a
/// command line or a message can hold; only the part that is used is ever touched.
const STACK: usize = 1 << 30;
const MAX_TYPE_DEPTH: usize = 200;
const MAX_BRACKETS: usize = 1000;
const MAX_DEFINITIONS: usize = 5000;

pub fn on_large_stack<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    guard(|| stacker::grow(STACK, work))
}

pub fn parse<T>(text: &str, parser: impl FnOnce(&str) -> candid_parser::Result<T>) -> PyResult<T> {
    // The library's time grows with the square of the depth, and of a chain of definitions.
    let (mut depth, mut definitions) = (0usize, 0);
    for (_, token, _) in Tokenizer::new(text).map_while(Result::ok) {
        match token {
            Token::LBrace | Token::LParen => depth += 1,
            Token::RBrace | Token::RParen => depth = depth.saturating_sub(1),
            Token::Type => definitions += 1,
            _ => {}
        }
        if definitions > MAX_DEFINITIONS {
            return Err(invalid(format!("it defines more than {MAX_DEFINITIONS} types")));
        }
        if depth > MAX_BRACKETS {
            return Err(invalid("the text is nested too deeply"));
        }
    }
    parser(text).map_err(|error| {
        let report = error.report();
        let Some(label) = report.labels.first() else { return invalid(error) };
        let before = &text[..text.floor_char_boundary(label.range.start)];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().map_or(0, |it| it.chars().count()) + 1;
        let expected = report.notes.first().map_or(String::new(), |note| format!(". {note}"));
        invalid(format!("line {line}, column {column}: {}{expected}", label.message))
    })
}

/// How many types these are made of. Deep ones are refused, as even freeing one recurses.
pub fn count_types<'a>(roots: impl Iterator<Item = &'a Type>) -> PyResult<usize> {
    let (mut pending, mut count): (Vec<_>, _) = (roots.map(|ty| (ty, 0)).collect(), 0);
    while let Some((ty, depth)) = pending.pop() {
        if depth > MAX_TYPE_DEPTH {
            return Err(invalid("a type is nested too deeply"));
        }
        let parts: Vec<&Type> = match ty.as_ref() {
            TypeInner::Opt(inner) | TypeInner::Vec(inner) => vec![inner],
            TypeInner::Record(fields) | TypeInner::Variant(fields) => {
                fields.iter().map(|it| &it.ty).collect()
            }
            TypeInner::Func(function) => function.args.iter().chain(&function.rets).collect(),
            TypeInner::Service(methods) => methods.iter().map(|(_, ty)| ty).collect(),
            TypeInner::Class(init, service) => init.iter().chain([service]).collect(),
            _ => vec![],
        };
        pending.extend(parts.into_iter().map(|part| (part, depth + 1)));
        count += 1;
    }
    Ok(count)
}

/// Names the slips in what a person typed: a value of another type, and a field that the type
/// lacks, which Candid would drop.
pub fn check_typed(value: &IDLValue, env: &TypeEnv, ty: &Type) -> Result<(), String> {
    super::check_depth().map_err(|_| "the value is nested too deeply")?;
    let (given, declared) = match (value, resolve(env, ty).as_ref()) {
        (IDLValue::Opt(inner), TypeInner::Opt(ty)) => return check_typed(inner, env, ty),
        (IDLValue::Vec(items), TypeInner::Vec(ty)) => {
            return items.iter().try_for_each(|item| check_typed(item, env, ty));
        }
        (IDLValue::Record(given), TypeInner::Record(declared)) => (&given[..], declared.clone()),
        (IDLValue::Variant(given), TypeInner::Variant(declared)) => {
            (std::slice::from_ref(&*given.0), declared.clone())
        }
        _ if value.annotate_type(true, env, ty).is_ok() => return Ok(()),
        _ => return Err(format!("{:.200} is not a {:.200}", one_line(value), one_line(ty))),
    };
    given.iter().try_for_each(|field| match declared.iter().find(|it| *it.id == field.id) {
        Some(declared) => check_typed(&field.val, env, &declared.ty),
        None => {
            let names: Vec<_> = declared.iter().map(|it| it.id.to_string()).collect();
            Err(format!("there is no field {}; the fields are {}", field.id, names.join(", ")))
        }
    })
}
