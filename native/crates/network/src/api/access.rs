//! Which paths of the state tree a sender may read, through which address.

use cannery_certify::{Envelope, Path, Refusal};
use cannery_protocol::{Principal, RequestId};
use cannery_subnet::State;

use super::Address;
use crate::genesis::ROOT;
use crate::state_tree::Subjects;

pub fn authorize(
    state: &State,
    envelope: &Envelope,
    address: Address,
    is_sharded: bool,
    paths: &[Path],
) -> Result<Subjects, Refusal> {
    let (mut about, mut ranges_of) = (Subjects { is_sharded, ..Subjects::default() }, None);
    let root = state.spec().peers[ROOT].id;
    for path in paths {
        let labels: Vec<&[u8]> = path.iter().map(Vec::as_slice).collect();
        match labels[..] {
            [b"time"] => {}
            [b"api_boundary_nodes"] | [b"api_boundary_nodes", _] => {}
            [b"api_boundary_nodes", _, b"domain" | b"ipv4_address" | b"ipv6_address"] => {}
            [b"subnet"] | [b"subnet", _] => {}
            [b"subnet", _, b"public_key" | b"type" | b"node"] => {}
            [b"subnet", id, b"canister_ranges"] if !is_sharded || id == root.as_slice() => {}
            [b"subnet", _, b"node", _] | [b"subnet", _, b"node", _, b"public_key"] => {}
            [b"canister_ranges", id] if address == Address::Subnet => {
                if ranges_of.replace(id).is_some_and(|other| other != id) {
                    return Err(Refusal::bad("Only one subnet's ranges can be read at a time."));
                }
            }
            [b"subnet", id, b"metrics"] if address == Address::Subnet => {
                if id != state.spec().id.as_slice() {
                    return Err(Refusal::bad("A subnet tells only of its own metrics."));
                }
                about.metrics = true;
            }
            [b"request_status", id]
            | [
                b"request_status",
                id,
                b"status" | b"reply" | b"reject_code" | b"reject_message" | b"error_code",
            ] => {
                let id = id.try_into().map_err(|_| Refusal::bad("A request id has 32 bytes."))?;
                if about.request.replace(id).is_some_and(|other| other != id) {
                    return Err(Refusal::bad("Only one request's status can be read at a time."));
                }
                check_request(state, envelope, address, &id)?;
            }
            [
                b"canister",
                id,
                b"module_hash"
                | b"controllers"
                | b"canister_creation_timestamp"
                | b"last_install_timestamp",
            ] => about.canister = Some(addressed(id, address)?),
            [b"canister", id, b"metadata", name] => {
                let id = addressed(id, address)?;
                check_metadata(state, id, name, envelope.sender)?;
                about.canister = Some(id);
            }
            _ => return Err(Refusal::new(404, "Invalid path requested.")),
        }
    }
    Ok(about)
}

fn addressed(label: &[u8], address: Address) -> Result<Principal, Refusal> {
    match address {
        Address::Canister(id) if id.as_slice() == label => Ok(id),
        _ => Err(Refusal::bad("A path names another canister than the one in the URL.")),
    }
}

fn check_request(
    state: &State,
    envelope: &Envelope,
    address: Address,
    id: &RequestId,
) -> Result<(), Refusal> {
    let Some(record) = state.ingress(id) else { return Ok(()) };
    if record.sender != envelope.sender {
        return Err(Refusal::new(
            403,
            "The user tries to access Request ID not signed by the caller.",
        ));
    }
    envelope.check_target(record.receiver)?;
    let named = match address {
        Address::Canister(id) => id,
        Address::Subnet => state.spec().id,
    };
    match record.address {
        Some(then) if then != named => {
            Err(Refusal::new(403, "The request was made through another effective canister id."))
        }
        _ => Ok(()),
    }
}

fn check_metadata(
    state: &State,
    id: Principal,
    name: &[u8],
    sender: Principal,
) -> Result<(), Refusal> {
    let name = str::from_utf8(name).map_err(|_| Refusal::bad("A section's name is UTF-8."))?;
    let Some(canister) = state.canister(id) else { return Ok(()) };
    let section = canister.module().and_then(|module| module.metadata.get(name));
    if section.is_some_and(|section| !section.public) && !canister.settings.is_controller(sender) {
        return Err(Refusal::new(
            403,
            format!(
                "Custom section {name:.100} can only be requested by the controllers of the canister."
            ),
        ));
    }
    Ok(())
}
