//! What goes wrong, and how often.

use std::time::Duration;

use tokio::time::Instant;

use crate::cluster::{Cluster, Gateway};
use crate::machine::Trap;
use crate::world::SKEW_MS_MAX;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Crash,
    /// As on SIGTERM.
    Stop,
    /// Long enough to lose a lease, and perhaps with the head locked.
    Freeze,
    LedgerIsDown,
    ClockJumps,
    RankerIsFlushed,
    Set(Trap),
}

/// Those that stop all work are rare, or none would be left to go wrong.
const WEIGHTS: [(Fault, usize); 14] = [
    (Fault::Crash, 2),
    (Fault::Stop, 1),
    (Fault::Freeze, 1),
    (Fault::LedgerIsDown, 2),
    (Fault::ClockJumps, 6),
    (Fault::RankerIsFlushed, 3),
    (Fault::Set(Trap::StatementFails), 20),
    (Fault::Set(Trap::StatementIsSlow), 4),
    (Fault::Set(Trap::CommitIsLost), 15),
    (Fault::Set(Trap::AnswerIsLost), 20),
    (Fault::Set(Trap::AnswerIsSlow), 4),
    (Fault::Set(Trap::CrashAfterCommit), 2),
    (Fault::Set(Trap::RankerFails), 15),
    (Fault::Set(Trap::RankerIsSlow), 5),
];

/// Each run leaves out some kinds, since one kind can hide what another would show.
pub(crate) async fn inflict(cluster: &Cluster) {
    let world = &cluster.world;
    let kinds = WEIGHTS.into_iter().filter(|(_, weight)| *weight == 20 || !world.one_in(4));
    let faults: Vec<_> = kinds.flat_map(|(fault, weight)| vec![fault; weight]).collect();
    let pause_ms_max = world.pick(&[100, 200, 600]);
    loop {
        world.pause(1..pause_ms_max).await;
        let (fault, running) = (world.pick(&faults), cluster.running());
        if running.is_empty() {
            continue;
        }
        let Gateway { machine, engine } = world.pick(&running);
        let within = |ms| Some(Instant::now() + Duration::from_millis(world.among(1..ms) as u64));
        match fault {
            Fault::Set(trap) => {
                machine.condition.lock().traps.push(trap);
                continue;
            }
            Fault::Crash => machine.dead.cancel(),
            Fault::Stop => {
                let dead = machine.dead.clone();
                tokio::spawn(async move {
                    engine.stop().await;
                    dead.cancel();
                });
            }
            Fault::Freeze => machine.condition.lock().frozen_until = within(6_000),
            Fault::LedgerIsDown => machine.condition.lock().cut_off_until = within(2_000),
            Fault::ClockJumps => machine.condition.lock().skew_ms = world.among(-SKEW_MS_MAX..SKEW_MS_MAX),
            Fault::RankerIsFlushed => drop(tokio::spawn(async move { engine.discard_sorted_sets().await })),
        }
        world.strike(&machine.name, fault);
    }
}

/// Takes away the traps that have not sprung. Clocks stay wrong, and what is under way runs its course.
pub(crate) fn disarm(cluster: &Cluster) {
    cluster.running().iter().for_each(|gateway| gateway.machine.condition.lock().traps.clear());
}
