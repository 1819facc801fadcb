//! Prints the tables of `docs/consensus.md`.

use std::time::{Duration, Instant};

use cannery_consensus::{
    Config, Consensus, Fault, Item, ItemKind, Load, Output, Summary, simulate,
};
use cannery_protocol::SubnetKind::{Application, Fiduciary, System};
use cannery_protocol::Time;

const SEED: u64 = 7;
const HOUR: Duration = Duration::from_secs(3600);
const TWO_MINUTES: Duration = Duration::from_secs(120);

fn main() {
    let mainnet = Config::mainnet(13, Application, SEED);
    let laboratory = mainnet.clone().with_round_trip(Duration::from_millis(30));

    heading("Subnet", &["Blocks/s", "Median", "p90", "p99", "Time to simulate"]);
    for (name, config) in [
        ("13 nodes", mainnet.clone()),
        ("13 nodes, 30 ms round trip", laboratory.clone()),
        ("34 nodes, fiduciary", Config::mainnet(34, Fiduciary, SEED)),
        ("40 nodes, system", Config::mainnet(40, System, SEED)),
    ] {
        let began = Instant::now();
        let summary = run(&config, &[], 1, HOUR);
        println!("| {name} | {} | {:.2} s |", timing(&summary), began.elapsed().as_secs_f64());
    }

    heading("Subnet", &["Offered/s", "Achieved/s", "Blocks/s", "Median", "p90", "p99"]);
    for (name, config) in [("13 nodes", &mainnet), ("30 ms round trip", &laboratory)] {
        for offered in [500, 800, 950, 1200] {
            let summary = run(config, &[], offered, TWO_MINUTES);
            println!("| {name} | {offered} | {:.0} | {} |", summary.achieved, timing(&summary));
        }
    }

    let four = |fault: fn(usize) -> Fault| (0..4).map(fault).collect();
    let load = |updates_per_second, instructions| {
        vec![Fault::Load(Load { updates_per_second, instructions, bytes: 300 })]
    };
    heading("Faults on 13 nodes", &["Blocks/s", "Median", "p90", "p99"]);
    for (name, faults) in [
        ("1 crashed", vec![Fault::Crash { node: 0 }]),
        ("4 crashed", four(|node| Fault::Crash { node })),
        ("4 slow by 1 s", four(|node| Fault::Slow { node, delay: Duration::from_secs(1) })),
        ("4 silent", four(|node| Fault::Silent { node })),
        ("4 two-faced", four(|node| Fault::TwoFaced { node })),
        ("4 cut off", vec![Fault::Partition { nodes: (0..4).collect() }]),
        ("Load of 1,000/s, 1M instructions each", load(1000, 1_000_000)),
        ("Load of 100/s, 100M instructions each", load(100, 100_000_000)),
    ] {
        println!("| {name} | {} |", timing(&run(&mainnet, &faults, 1, HOUR)));
    }

    let (time, rounds) = between_subnets(mainnet);
    println!("\nOne way between subnets: {:.2} s, {rounds:.1} rounds", time.as_secs_f64());
}

/// The mean time from a slice's being offered to the certificate of the block that takes it.
fn between_subnets(config: Config) -> (Duration, f64) {
    let slices = 3600;
    let mut subnet = Consensus::new(config, Time(0)).expect("the settings are valid");
    for second in 0..slices {
        let slice = Item { id: second.into(), bytes: 300, kind: ItemKind::Stream };
        subnet.submit(Time::from_seconds(slice.id), slice);
    }
    let (mut blocks, mut total) = (Vec::new(), Duration::ZERO);
    while !subnet.is_idle() {
        match subnet.run_until(Time::NEVER).expect("the subnet is live") {
            Output::Finalized { items, .. } => blocks.push(items),
            Output::Certified { height, at } => {
                for slice in &blocks[height as usize - 1] {
                    total += at.since(Time::from_seconds(slice.id));
                }
            }
        }
    }
    let round = subnet.now().since(Time(0)) / blocks.len() as u32;
    (total / slices, (total / slices).div_duration_f64(round))
}

fn run(config: &Config, faults: &[Fault], per_second: u64, duration: Duration) -> Summary {
    simulate(config.clone(), faults, per_second, 0, duration).expect("the settings are valid")
}

fn heading(subject: &str, columns: &[&str]) {
    println!("\n| {subject} | {} |\n|---|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

fn timing(summary: &Summary) -> String {
    let latency = summary.latency.expect("the subnet is live");
    let [median, p90, p99] = [latency.median, latency.p90, latency.p99].map(|it| it.as_secs_f64());
    format!("{:.2} | {median:.2} s | {p90:.2} s | {p99:.2} s", summary.block_rate)
}
