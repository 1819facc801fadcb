//! `fibonacci(add, n)`, by the naive recursion. Each thunk is evaluated once, so it is linear.

use flow::{Call, Value};

flow::procedure!(fibonacci);

fn fibonacci(call: Call) -> Value {
    let [add, n] = call.arguments();
    match n.number() {
        0 | 1 => n,
        n => {
            let earlier = |n| call.recurse(&[add, flow::number(n)]).strict();
            call.apply(add, &[earlier(n - 1), earlier(n - 2)])
        }
    }
}
