//! Candid types as JSON, for Python code that makes values of them.

use candid::TypeEnv;
use candid::types::{Field, Label, Type, TypeInner};
use serde_json::{Map, Value, json};

pub fn describe(env: &TypeEnv, arguments: &[Type], results: &[Type]) -> Value {
    let all = |types: &[Type]| types.iter().map(shape).collect::<Value>();
    let named: Map<_, _> = env.0.iter().map(|(name, ty)| (name.clone(), shape(ty))).collect();
    json!({ "args": all(arguments), "results": all(results), "named": named })
}

fn shape(ty: &Type) -> Value {
    let field = |Field { id, ty }: &Field| match &**id {
        Label::Named(name) => json!([name, shape(ty)]),
        Label::Id(number) | Label::Unnamed(number) => json!([number, shape(ty)]),
    };
    match ty.as_ref() {
        TypeInner::Opt(inner) => json!({ "opt": shape(inner) }),
        TypeInner::Vec(item) => json!({ "vec": shape(item) }),
        TypeInner::Record(fields) => {
            json!({ "record": fields.iter().map(field).collect::<Value>() })
        }
        TypeInner::Variant(cases) => {
            json!({ "variant": cases.iter().map(field).collect::<Value>() })
        }
        TypeInner::Var(name) => json!({ "ref": name }),
        TypeInner::Func(_) => "func".into(),
        TypeInner::Service(_) | TypeInner::Class(..) => "service".into(),
        primitive => primitive.to_string().into(),
    }
}
