//! Slows logins where they keep failing.
//!
//! Each failure past the first few puts off the next verdict. A success waits as a failure would, so neither to
//! hang up early nor to try in parallel learns anything sooner. Whether a name is a user's plays no part.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const FIRST_GAP: Duration = Duration::from_millis(100);
const FORGOTTEN_AFTER: Duration = Duration::from_secs(300);
const MAX_TALLIES: usize = 100_000;

struct Rule {
    free_failures: u32,
    /// The gap between verdicts doubles up to this.
    max_gap: Duration,
    max_wait: Duration,
}

const NAME_AT_ADDRESS: Rule =
    Rule { free_failures: 3, max_gap: Duration::from_secs(2), max_wait: Duration::from_secs(60) };
/// Milder, since innocent logins share a name or an address with the failing ones.
const NAME_OR_ADDRESS: Rule =
    Rule { free_failures: 20, max_gap: Duration::from_millis(500), max_wait: Duration::from_secs(5) };

#[derive(Default)]
pub struct Throttle {
    /// By a hash, so that neither long names nor passwords typed as names are kept.
    tallies: Mutex<HashMap<u64, Tally>>,
    hasher: RandomState,
}

struct Tally {
    failures: u32,
    next_verdict: Instant,
}

impl Throttle {
    /// Notes an attempt, and tells when its client may learn the verdict. An attempt with a token has no name.
    pub fn verdict_time(&self, now: Instant, address: IpAddr, name: Option<&str>, has_failed: bool) -> Instant {
        let network = Some(network(address));
        let mut keys = vec![((network, None), &NAME_OR_ADDRESS)];
        if name.is_some() {
            keys.extend([((None, name), &NAME_OR_ADDRESS), ((network, name), &NAME_AT_ADDRESS)]);
        }
        let mut tallies = self.tallies.lock().unwrap_or_else(PoisonError::into_inner);
        if tallies.len() >= MAX_TALLIES {
            // The half with the fewest failures goes, so a flood of new names clears nobody's long record.
            let mut kept: Vec<_> = tallies.drain().filter(|(_, tally)| !tally.is_forgotten(now)).collect();
            kept.sort_unstable_by_key(|(_, tally)| std::cmp::Reverse(tally.failures));
            tallies.extend(kept.into_iter().take(MAX_TALLIES / 2));
        }
        let mut verdict = now;
        for (key, rule) in keys {
            let key = self.hasher.hash_one(key);
            let known = tallies.get(&key).filter(|tally| !tally.is_forgotten(now));
            let (failures, turn) = known.map_or((0, now), |tally| (tally.failures, tally.next_verdict.max(now)));
            verdict = verdict.max(turn);
            if has_failed {
                let failures = failures.saturating_add(1);
                let doubled = |times: u32| (FIRST_GAP * (1 << times.min(16))).min(rule.max_gap);
                let gap = failures.checked_sub(rule.free_failures).map_or(Duration::ZERO, doubled);
                tallies.insert(key, Tally { failures, next_verdict: (turn + gap).min(now + rule.max_wait) });
            }
        }
        verdict
    }
}

impl Tally {
    fn is_forgotten(&self, now: Instant) -> bool {
        self.next_verdict + FORGOTTEN_AFTER < now
    }
}

/// One machine commonly has a whole /64 of IPv6.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() & !u128::from(u64::MAX)).into()),
        address => address,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wait of each of `count` attempts that are made at one moment, in milliseconds.
    fn waits(throttle: &Throttle, now: Instant, (address, name): (&str, &str), count: usize, fail: bool) -> Vec<u128> {
        let wait = |_| (throttle.verdict_time(now, address.parse().unwrap(), Some(name), fail) - now).as_millis();
        (0..count).map(wait).collect()
    }

    #[test]
    fn parallel_guesses_queue_and_a_right_one_waits_with_them() {
        let (throttle, now, ana) = (Throttle::default(), Instant::now(), ("192.0.2.1", "ana"));
        assert_eq!(waits(&throttle, now, ana, 10, true), [0, 0, 0, 100, 300, 700, 1500, 3100, 5100, 7100]);
        assert_eq!(waits(&throttle, now, ana, 2, false), [9100, 9100]);
        assert_eq!(waits(&throttle, now, ("192.0.2.1", "bo"), 1, false), [0]);
        assert_eq!(waits(&throttle, now, ("192.0.2.2", "ana"), 1, false), [0]);
        assert_eq!(waits(&throttle, now + 2 * FORGOTTEN_AFTER, ana, 3, true), [0, 0, 0]);
    }

    #[test]
    fn many_names_from_one_network_and_one_name_from_many_are_slowed_but_not_locked_out() {
        let (throttle, now) = (Throttle::default(), Instant::now());
        for number in 0..100 {
            waits(&throttle, now, (&format!("2001:db8::{number}"), &format!("user{number}")), 1, true);
            waits(&throttle, now, (&format!("192.0.2.{number}"), "ana"), 1, true);
        }
        assert_eq!(waits(&throttle, now, ("2001:db8::ffff", "bo"), 1, false), [5000]);
        assert_eq!(waits(&throttle, now, ("198.51.100.1", "ana"), 1, false), [5000]);
        assert_eq!(waits(&throttle, now, ("2001:db8:1::1", "bo"), 1, false), [0]);
    }
}
