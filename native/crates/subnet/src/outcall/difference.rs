//! Says where the nodes' responses differ, which mainnet leaves a developer to guess from hashes.

use std::collections::BTreeSet;

use cannery_protocol::Answer;
use ic_management_canister_types::HttpRequestResult;

use crate::management::decode;

/// Bytes shown on either side of the first that differs.
const MARGIN: usize = 30;

/// Compares the two most popular answers.
pub fn describe(url: &str, votes: &[(Answer, u32)], was_transformed: bool) -> String {
    let parts = match votes {
        [(one, _), (other, _), ..] => compare(one, other),
        _ => Vec::new(),
    };
    let advice = match was_transformed {
        true => "The transform must remove that too.",
        false => "A transform can remove that.",
    };
    format!("The nodes got different responses from {url:?}: {}. {advice}", parts.join("; "))
}

fn compare(one: &Answer, other: &Answer) -> Vec<String> {
    let read = |bytes| decode::<(HttpRequestResult,)>(bytes).ok();
    match (one, other) {
        (Ok(one), Ok(other)) => match (read(one), read(other)) {
            (Some((one,)), Some((other,))) => compare_responses(&one, &other),
            _ => compare_bytes("the transform's reply", one, other).into_iter().collect(),
        },
        _ => {
            let [one, other] = [one, other].map(|answer| match answer {
                Ok(_) => "a response".into(),
                Err(reject) => format!("the error {:?}", reject.message),
            });
            vec![format!("some had {one} and others {other}")]
        }
    }
}

fn compare_responses(one: &HttpRequestResult, other: &HttpRequestResult) -> Vec<String> {
    let mut parts = Vec::new();
    if one.status != other.status {
        parts.push(format!("the status is {} or {}", one.status, other.status));
    }
    let names: BTreeSet<_> = one.headers.iter().chain(&other.headers).map(|it| &it.name).collect();
    for name in names {
        let [one, other] = [one, other].map(|response| {
            let named = response.headers.iter().filter(|header| header.name == *name);
            let values: Vec<_> = named.map(|header| format!("{:?}", header.value)).collect();
            if values.is_empty() { "absent".into() } else { values.join(" and ") }
        });
        parts.extend((one != other).then(|| format!("the header {name:?} is {one} or {other}")));
    }
    parts.extend(compare_bytes("the body", &one.body, &other.body));
    if parts.is_empty() {
        parts.push("the headers come in another order".into());
    }
    parts
}

fn compare_bytes(what: &str, one: &[u8], other: &[u8]) -> Option<String> {
    let place = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let excerpt = |bytes: &[u8]| {
        let around = &bytes[place.saturating_sub(MARGIN)..bytes.len().min(place + MARGIN)];
        format!("{:?}", String::from_utf8_lossy(around))
    };
    (one != other)
        .then(|| format!("around byte {place}, {what} has {} or {}", excerpt(one), excerpt(other)))
}
