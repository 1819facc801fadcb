//! What a policy can make of a call, and what it cannot.

use cannery_protocol::{CallId, ErrorCode, Message, Principal, canister_id};
use cannery_subnet::{Event, Fate, Mainnet, Policy};

use crate::support::{Rig, Step, Then};

/// Gives one fate to every request that carries cycles.
struct Doom(Fate);

impl Policy for Doom {
    fn fate(&self, message: &Message) -> Fate {
        match message {
            Message::Request(request) if request.cycles.0 > 0 => self.0,
            _ => Fate::Deliver,
        }
    }
}

fn rig(policy: impl Policy + 'static) -> Rig {
    let mut rig = Rig::new();
    (0..2).for_each(|_| rig.deploy(10u128.pow(15), Default::default()));
    rig.events.clear();
    rig.policy = Box::new(policy);
    rig
}

fn call(cycles: u64, timeout: u8, script: &[Step]) -> Step {
    Step::Call { callee: 1, cycles, timeout, then: Then::Nothing, script: script.into() }
}

/// The calls that canister 0 has made, in order.
fn calls(rig: &Rig) -> Vec<CallId> {
    let made = |event: &Event| match event {
        Event::Called { cause, parent: Some(_), .. } => Some(cause.call),
        _ => None,
    };
    rig.events.iter().filter_map(made).collect()
}

/// The calls for which Wasm has run, in order.
fn ran(rig: &Rig) -> Vec<CallId> {
    let ran =
        |event: &Event| if let Event::Ran { cause, .. } = event { Some(cause.call) } else { None };
    rig.events.iter().filter_map(ran).collect()
}

fn error(rig: &Rig, call: CallId) -> Option<ErrorCode> {
    rig.answer(call)?.as_ref().err().map(|reject| reject.error)
}

#[test]
fn a_held_request_keeps_later_ones_behind_it() {
    let mut rig = rig(Doom(Fate::Hold));
    let user = rig.run(0, &[call(1, 0, &[Step::Reply]), call(0, 0, &[Step::Reply])]);
    (0..3).for_each(|_| rig.round(1));
    assert_eq!(ran(&rig), [user]);

    rig.policy = Box::new(Mainnet);
    rig.round(1);
    assert_eq!(ran(&rig)[1..3], calls(&rig));
}

#[test]
fn a_rejected_request_never_runs() {
    let mut rig = rig(Doom(Fate::Reject));
    rig.run(0, &[call(1, 0, &[Step::Reply])]);
    rig.round(1);
    assert_eq!(error(&rig, calls(&rig)[0]), Some(ErrorCode::CanisterQueueFull));
    assert!(!ran(&rig).contains(&calls(&rig)[0]));
}

#[test]
fn only_a_bounded_wait_times_out_and_its_callee_still_runs() {
    let mut rig = rig(Doom(Fate::TimeOut));
    rig.run(0, &[call(1, 100, &[Step::Reply]), call(1, 0, &[Step::Reply])]);
    rig.round(1);
    let [bounded, unbounded] = calls(&rig)[..] else { panic!("two calls were made") };
    assert_eq!(error(&rig, bounded), Some(ErrorCode::DeadlineExpired));
    assert!(ran(&rig).contains(&bounded));
    assert!(rig.answer(unbounded).unwrap().is_ok());
}

#[test]
fn a_policy_chooses_which_canister_goes_first() {
    struct Backwards;
    impl Policy for Backwards {
        fn schedule(&self, order: &mut Vec<Principal>) {
            order.reverse();
        }
    }
    let mut rig = rig(Backwards);
    let [first, second] = [0, 1].map(|canister| rig.run(canister, &[Step::Reply]));
    rig.round(1);
    assert_eq!(ran(&rig), [second, first]);
}

#[test]
fn the_largest_bounded_wait_message_is_shed_when_memory_is_short() {
    struct Starve;
    impl Policy for Starve {
        fn schedule(&self, order: &mut Vec<Principal>) {
            order.retain(|&id| id != canister_id(1));
        }
    }
    let mut rig = rig(Starve);
    let padded = |steps| [vec![Step::Accept(0); steps], vec![Step::Reply]].concat();
    rig.run(0, &[call(7, 5, &padded(50)), call(0, 5, &padded(20))]);
    rig.round(1);
    rig.policy = Box::new(Mainnet);
    rig.round(1);
    rig.round(10);

    let [large, small] = calls(&rig)[..] else { panic!("two calls were made") };
    assert!(rig.answer(small).unwrap().is_ok());
    assert_eq!(error(&rig, large), Some(ErrorCode::DeadlineExpired));
    assert!(
        rig.events.iter().any(|event| matches!(event, Event::Lost { cycles, .. } if cycles.0 == 7))
    );
}
