//! One account of ReTwis, the microblog: a post is pushed to the timelines of its followers.

use std::cell::RefCell;

use candid::{CandidType, Principal};
use ic_cdk::call::Call;
use ic_cdk::{api, init, query, update};
use serde::Deserialize;

const PAGE: usize = 10;

#[derive(Clone, CandidType, Deserialize)]
struct Post {
    author: Principal,
    time: u64,
    text: String,
}

thread_local! {
    static FOLLOWERS: RefCell<Vec<Principal>> = const { RefCell::new(Vec::new()) };
    static TIMELINE: RefCell<Vec<Post>> = const { RefCell::new(Vec::new()) };
}

#[init]
fn init(followers: Vec<Principal>) {
    FOLLOWERS.set(followers);
}

#[update]
fn post(text: String) {
    let post = Post { author: api::canister_self(), time: api::time(), text };
    for follower in FOLLOWERS.with_borrow(Vec::clone) {
        Call::bounded_wait(follower, "store").with_arg(&post).oneway().unwrap();
    }
    store(post);
}

#[update]
fn store(post: Post) {
    TIMELINE.with_borrow_mut(|timeline| timeline.push(post));
}

#[query]
fn timeline() -> Vec<Post> {
    TIMELINE.with_borrow(|timeline| timeline.iter().rev().take(PAGE).cloned().collect())
}

ic_cdk::export_candid!();
