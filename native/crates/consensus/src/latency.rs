//! How far apart the nodes are.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::rng::Rng;

const SITES: usize = 13;

/// Round trips between the nodes of mainnet's subnet io67a, as DFINITY measured them for its system
/// tests. The diagonal, for nodes that share a site, repeats the closest pair.
#[rustfmt::skip]
const ROUND_TRIP_MILLIS: [[u16; SITES]; SITES] = [
    [  3, 167, 274, 306, 237, 259, 194, 251, 182, 237,  56, 281, 115],
    [167,   3, 124, 175, 109, 121, 245, 263,  42, 229, 228, 135,  91],
    [274, 124,   3,  78,  25,  20, 332, 190, 100, 363, 327,   3, 169],
    [306, 175,  78,   3,  74,  68, 319, 243, 149, 370, 373,  78, 206],
    [237, 109,  25,  74,   3,  15, 209, 182,  82, 324, 325,  25, 136],
    [259, 121,  20,  68,  15,   3, 264, 182,  90, 310, 310,  22, 148],
    [194, 245, 332, 319, 209, 264,   3, 286, 336, 112,  33, 330, 202],
    [251, 263, 190, 243, 182, 182, 286,   3, 258, 321, 426, 192, 303],
    [182,  42, 100, 149,  82,  90, 336, 258,   3, 373, 217, 103,  70],
    [237, 229, 363, 370, 324, 310, 112, 321, 373,   3, 128, 364, 194],
    [ 56, 228, 327, 373, 325, 310,  33, 426, 217, 128,   3, 334, 164],
    [281, 135,   3,  78,  25,  22, 330, 192, 103, 364, 334,   3, 170],
    [115,  91, 169, 206, 136, 148, 202, 303,  70, 194, 164, 170,   3],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Latency {
    /// The thirteen sites of a real subnet. Node i is at site i mod 13.
    Mainnet,
    Uniform {
        round_trip: Duration,
    },
    /// Every message takes a time of its own, up to `longest`. This is the asynchrony
    /// under which the protocol promises safety.
    Erratic {
        longest: Duration,
    },
}

impl Latency {
    pub(crate) fn one_way(self, from: usize, to: usize, rng: &mut Rng) -> Duration {
        match self {
            Self::Mainnet => {
                Duration::from_micros(500 * u64::from(ROUND_TRIP_MILLIS[from % SITES][to % SITES]))
            }
            Self::Uniform { round_trip } => round_trip / 2,
            Self::Erratic { longest } => {
                let scale = u64::try_from(longest.as_nanos()).unwrap_or(u64::MAX) >> rng.below(4);
                Duration::from_nanos(rng.below(scale))
            }
        }
    }
}
