//! What a busy client asks, and the check of each answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use scrim_tests::{Answer, Client, Failure, Gateway, message};

use crate::Report;
use crate::stand::{ACCOUNTS, PAYMENTS_EACH, cents};

pub const KINDS: u32 = 6;
const RANGE: u64 = 200;

#[derive(Default)]
pub struct Tally {
    right: u64,
    /// Errors of the source that had been killed.
    excused: u64,
    /// How often each thing went wrong.
    wrong: BTreeMap<String, u64>,
    slowest: Duration,
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |mut all, one| {
            one.wrong.into_iter().for_each(|(what, times)| *all.wrong.entry(what).or_default() += times);
            let (right, excused) = (all.right + one.right, all.excused + one.excused);
            Self { right, excused, wrong: all.wrong, slowest: all.slowest.max(one.slowest) }
        })
    }
}

impl Tally {
    pub fn judge(&self, report: &mut Report) {
        let Self { right, excused, wrong, slowest } = self;
        let others: u64 = wrong.values().sum();
        let finding = format!("{right} right answers, {excused} errors of a killed source, {others} others");
        report.check(*right > 0 && others == 0, format!("{finding}; the slowest took {slowest:.1?}"));
        wrong.iter().take(10).for_each(|(what, times)| println!("       {times} times: {what}"));
    }
}

pub struct Worker {
    client: Client,
    tokens: Arc<[String]>,
}

impl Worker {
    pub fn new(gateway: &Gateway, tokens: Arc<[String]>) -> Self {
        let mut client = gateway.connect("bank");
        client.lines("PREPARE lookup (int) AS SELECT name FROM account WHERE id = $1");
        Self { client, tokens }
    }

    /// `is_down` tells whether PostgreSQL may fail.
    pub fn run(mut self, is_done: &AtomicBool, is_down: impl Fn() -> bool) -> Tally {
        let mut tally = Tally::default();
        while !is_done.load(Ordering::Relaxed) {
            let failures = tally.excused + tally.wrong.values().sum::<u64>();
            self.ask(rand::random_range(0..KINDS), &mut tally, &is_down);
            if tally.excused + tally.wrong.values().sum::<u64>() > failures {
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        tally
    }

    pub fn ask(&mut self, kind: u32, tally: &mut Tally, is_down: impl Fn() -> bool) {
        let (began, was_down, id) = (Instant::now(), is_down(), rand::random_range(1..=ACCOUNTS - RANGE));
        let (range, name) = (id..id + RANGE, |id| format!("name-{id}"));
        let within = format!("BETWEEN {id} AND {}", range.end - 1);
        let mut ask = |sql: String| self.client.ask(&sql);
        let (answer, expected) = match kind {
            0 => (ask(format!("SELECT sum(cents) FROM payment WHERE account_id = {id}")), vec![cents(id).to_string()]),
            1 => (ask(format!("SELECT name FROM account WHERE id = {id}")), vec![name(id)]),
            2 => (ask(format!("SELECT name FROM masked WHERE id = {id}")), vec![self.tokens[id as usize - 1].clone()]),
            3 => (ask(format!("SELECT name FROM account WHERE id {within} ORDER BY id")), range.map(name).collect()),
            4 => (
                ask(format!(
                    "SELECT count(*), sum(cents), count(DISTINCT name) FROM masked a JOIN payment ON account_id = a.id
                     WHERE a.id {within}"
                )),
                vec![format!("{}|{}|{RANGE}", RANGE * PAYMENTS_EACH, range.map(cents).sum::<u64>())],
            ),
            _ => (self.look_up(id), vec![name(id)]),
        };
        tally.slowest = tally.slowest.max(began.elapsed());
        let wrong = match answer {
            Ok(answer) if answer.lines() == expected => return tally.right += 1,
            Ok(_) => "a wrong answer".to_owned(),
            Err(failure) if kind > 0 && is_of_a_source(&failure) && (was_down || is_down()) => {
                return tally.excused += 1;
            }
            Err(failure) => failure.to_string(),
        };
        *tally.wrong.entry(format!("{wrong} (statement {kind})")).or_default() += 1;
    }

    /// By the extended protocol.
    fn look_up(&mut self, id: u64) -> Result<Answer, Failure> {
        let bind = [b"\0lookup\0\0\x01\0\x01\0\x01\0\0\0\x04", &(id as u32).to_be_bytes()[..], b"\0\0"].concat();
        self.client.send(&[message(b'B', &bind), message(b'E', b"\0\0\0\0\0"), message(b'S', b"")].concat())?;
        Answer::of(&self.client.until_ready()?)
    }
}

/// The client reports the loss of its own connection in the same class, but with no fields.
fn is_of_a_source(failure: &Failure) -> bool {
    failure.code.starts_with("08") && !failure.whole.is_empty()
}
