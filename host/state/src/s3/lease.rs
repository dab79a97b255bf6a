//! An object that the owner keeps rewriting. A newcomer watches it, so no two clocks are compared.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mqflow_connector_api as api;
use mqflow_objects::Folder;
use serde::{Deserialize, Serialize};
use tracing::info;

use super::Tenure;
use crate::{Error, Holder, Result};

const LEASE_FILE: &str = "mqflow-owner";
const RENEWALS_A_TERM: u32 = 5;
/// A newcomer is refused after two renewals, so they must not be rare.
const LONGEST_REST: Duration = Duration::from_secs(2);
/// After this, an onlooker no longer expects a renewal.
const LONGEST_SILENCE: Duration = LONGEST_REST.saturating_mul(3);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// No two are ever equal.
#[derive(Clone, Serialize, Deserialize)]
struct Claim {
    holder: String,
    renewal: u64,
    /// Zero once the holder has left.
    term_ms: u64,
}

impl Claim {
    fn term(&self) -> Duration {
        Duration::from_millis(self.term_ms)
    }

    fn given_up(&self) -> Self {
        Self { term_ms: 0, ..self.clone() }
    }

    fn write(&self, folder: &Folder, over: Option<&str>) -> api::Result<Option<String>> {
        folder.put_if(LEASE_FILE, serde_json::json!(self).to_string(), over)
    }
}

/// Given up on drop.
pub struct Lease {
    pub holder: String,
    pub tenure: Arc<Tenure>,
    renewer: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Lease {
    pub fn take(folder: &Folder, term: Duration) -> Result<Self> {
        let holder = format!("{:032x}", fastrand::u128(..));
        let claim = Claim { holder: holder.clone(), renewal: 0, term_ms: term.as_millis() as u64 };
        let (version, asked_at) = await_turn(folder, &claim)?;
        check_conditions(folder, &claim)?;
        let tenure = Arc::new(Tenure::new(folder.url(""), asked_at + term));
        let renewer = Renewer { folder: folder.clone(), tenure: tenure.clone(), claim, version };
        let (stop, stopped) = mpsc::channel();
        let thread = (thread::Builder::new().name("state-lease".into()))
            .spawn(move || renewer.run(&stopped))
            .map_err(|cause| Error::fatal(format_args!("cannot start a thread: {cause}")))?;
        Ok(Self { holder, tenure, renewer: Some((stop, thread)) })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Some((stop, thread)) = self.renewer.take() else { return };
        drop(stop);
        // In an outage the lease runs out by itself.
        if self.tenure.is_untroubled() {
            let _ = thread.join();
        }
    }
}

/// Writes nothing.
pub fn watch_holder(folder: &Folder) -> Result<Holder> {
    let (mut watched, since) = (None, Instant::now());
    loop {
        let Some((bytes, object)) = folder.get(LEASE_FILE)? else { return Ok(Holder::Nobody) };
        if serde_json::from_slice(&bytes).is_ok_and(|claim: Claim| claim.term().is_zero()) {
            return Ok(Holder::Nobody);
        } else if *watched.get_or_insert_with(|| object.version.clone()) != object.version {
            return Ok(Holder::Running);
        } else if since.elapsed() > LONGEST_SILENCE {
            return Ok(Holder::Silent);
        }
        thread::sleep(WATCH_INTERVAL);
    }
}

/// Gives the version of our claim, and a time before it was written.
fn await_turn(folder: &Folder, ours: &Claim) -> Result<(String, Instant)> {
    let (mut watched, mut since, mut versions_seen) = (None, Instant::now(), 0);
    loop {
        let found = folder.get(LEASE_FILE)?;
        let term = found.as_ref().map_or(Duration::ZERO, |(bytes, _)| {
            serde_json::from_slice(bytes).as_ref().map_or(ours.term(), Claim::term)
        });
        let version = found.map(|(_, object)| object.version);
        if version != watched && !term.is_zero() {
            (watched, since, versions_seen) = (version.clone(), Instant::now(), versions_seen + 1);
            let place = folder.url("");
            match versions_seen {
                1 => info!("waiting up to {term:?} to see whether the last owner of {place} lives"),
                // The last renewal of a killed process may still have been on its way.
                2 => {}
                _ => return Err(Error::in_use(place)),
            }
        }
        let asked_at = Instant::now();
        if asked_at - since >= term
            && let Some(version) = ours.write(folder, version.as_deref())?
        {
            return Ok((version, asked_at));
        }
        thread::sleep(WATCH_INTERVAL);
    }
}

/// Some servers take a conditional write, and ignore the condition.
fn check_conditions(folder: &Folder, claim: &Claim) -> Result<()> {
    for false_condition in [None, Some("\"00000000000000000000000000000000\"")] {
        if claim.given_up().write(folder, false_condition)?.is_some() {
            return Err(Error::refusal(format_args!(
                "the server of {} ignores the conditions of a write, so two processes could \
                 overwrite each other's state",
                folder.url("")
            ))
            .with_help("use one that heeds If-Match and If-None-Match, or a local folder"));
        }
    }
    Ok(())
}

struct Renewer {
    folder: Folder,
    tenure: Arc<Tenure>,
    claim: Claim,
    version: String,
}

impl Renewer {
    fn run(mut self, stopped: &Receiver<()>) {
        let rest = LONGEST_REST.min(self.claim.term() / RENEWALS_A_TERM);
        // A renewal whose fate is unknown is repeated as it was, and counts from its first try.
        let mut first_try = None;
        while stopped.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            let asked_at = *first_try.get_or_insert_with(|| {
                self.claim.renewal += 1;
                Instant::now()
            });
            match self.tenure.note(self.claim.write(&self.folder, Some(&self.version))) {
                None => {}
                Some(Ok(Some(version))) => {
                    (self.version, first_try) = (version, None);
                    self.tenure.extend(asked_at + self.claim.term());
                }
                Some(Ok(None)) => return drop(self.tenure.lose()),
                Some(Err(cause)) => return drop(self.tenure.end(cause)),
            }
        }
        let _ = self.claim.given_up().write(&self.folder, Some(&self.version));
    }
}
