//! What an outcall may ask for and get, with the replica's texts.

use cannery_protocol::Principal;
use ic_management_canister_types::{HttpMethod, HttpRequestArgs};

use super::Headers;

pub const MAX_BYTES: u64 = 2_000_000;
const MAX_URL: usize = 8192;
const MAX_HEADERS: usize = 64;
const MAX_HEADER_PART: usize = 8192;
const MAX_HEADER_BYTES: usize = 48 * 1024;

/// What the replica's own type refuses to decode.
pub fn check_bounds(args: &HttpRequestArgs) -> Result<(), String> {
    let mut total = 0;
    for (earlier, header) in args.headers.iter().enumerate() {
        let bytes = header.name.len() + header.value.len();
        total += bytes;
        let (what, limit) = match () {
            () if earlier >= MAX_HEADERS => ("number of elements", MAX_HEADERS),
            () if bytes > 2 * MAX_HEADER_PART => ("single element data size", 2 * MAX_HEADER_PART),
            () if total > MAX_HEADER_BYTES => ("total data size", MAX_HEADER_BYTES),
            () => continue,
        };
        return Err(format!("The {what} exceeds maximum allowed {limit}"));
    }
    Ok(())
}

/// The URL is not read here: a bad one is paid for, and fails when it is fetched.
pub fn check_request(
    args: &HttpRequestArgs,
    headers: &Headers,
    caller: Principal,
) -> Result<(), String> {
    let owner = args.transform.as_ref().map_or(caller, |it| it.function.0.principal);
    if owner != caller {
        return Err(format!("transform principal id expected to be {caller}, got {owner}"));
    }
    at_most("url size", args.url.len(), MAX_URL)?;
    check_sizes(headers, args.body.as_deref().unwrap_or_default())?;
    if let Some(bytes) = args.max_response_bytes.filter(|&bytes| bytes > MAX_BYTES) {
        return Err(format!(
            "max_response_bytes expected to be in the range [0..{MAX_BYTES}], got {bytes}"
        ));
    }
    match args.method {
        HttpMethod::PUT | HttpMethod::DELETE | HttpMethod::PATCH
            if args.is_replicated != Some(false) =>
        {
            Err("The requested HTTP method is only allowed for non-replicated requests.".into())
        }
        _ => Ok(()),
    }
}

/// Of a request or a response.
pub fn check_sizes(headers: &Headers, body: &[u8]) -> Result<(), String> {
    let lengths = || headers.iter().map(|(name, value)| [name.len(), value.len()]);
    at_most("number of all http headers", headers.len(), MAX_HEADERS)?;
    for (place, part) in ["name", "value"].into_iter().enumerate() {
        let longest = lengths().map(|pair| pair[place]).max().unwrap_or(0);
        at_most(
            &format!("number of bytes to represent some http header {part}"),
            longest,
            MAX_HEADER_PART,
        )?;
    }
    let (all, total) = (
        "total number of bytes to represent all http header names and values",
        lengths().flatten().sum(),
    );
    at_most(all, total, MAX_HEADER_BYTES)?;
    at_most(&format!("{all} and http body"), total + body.len(), MAX_BYTES as usize)
}

fn at_most(what: &str, amount: usize, limit: usize) -> Result<(), String> {
    if amount <= limit { Ok(()) } else { Err(format!("{what} {amount} exceeds {limit}")) }
}
