//! `--fresh`: winds up the job whose state is about to be discarded.

use mqflow_connector_api::{ErrorKind, Side};
use mqflow_state::Store;
use tracing::{info, warn};

use super::fit;
use super::restore;
use crate::failure::{Failure, InTable, Outcome};
use crate::job::attempt::Attempt;
use crate::job::supervisor::RunningJob;
use crate::job::writers::Writers;
use crate::settings::IGNORE_UNCLAIMED;

/// Its sources' brokers may count as done the rows that only its sinks' state holds.
pub fn discard_state(job: &RunningJob, store: &mut Store) -> Outcome<()> {
    let attempt = Attempt::new(job, fit::last_stage(&job.plan, store.state()), store);
    match deliver_held_rows(&attempt, store) {
        Err(failure) if failure.kind != ErrorKind::Configuration => return Err(failure),
        Err(failure) if job.plan.settings.ignore_unclaimed_state => {
            warn!("{failure}; dropping the rows that it may still hold")
        }
        Err(failure) => {
            let message = format!("--fresh must first deliver the rows in the state: {failure}");
            return Err(Failure { message, ..failure }.with_help(format_args!(
                "run it with the sink as it was, or drop those rows with --set {IGNORE_UNCLAIMED}=true"
            )));
        }
        Ok(()) => {}
    }
    release_sources(&attempt, store)?;
    store.start_over();
    Ok(())
}

fn deliver_held_rows(attempt: &Attempt<'_>, store: &mut Store) -> Outcome<()> {
    if store.state().checkpoints().flat_map(|it| it.sinks.values()).all(|it| it.is_dispensable) {
        return Ok(());
    }
    let settings = &attempt.job.plan.settings;
    fit::check_sink_claims(attempt.stage, store.state(), settings)?;
    info!("before discarding the state, finishing the commits that it lists");
    let writers = Writers::open(attempt, false)?;
    restore::settle_pending(store, &writers, settings)?;
    writers.recover(&store.state().completed)?;
    store.confirm_owned()?;
    writers.close()?;
    Ok(store.update(|state| state.completed.sinks.clear())?)
}

fn release_sources(attempt: &Attempt<'_>, store: &Store) -> Outcome<()> {
    for endpoint in attempt.stage.sources.iter().map(|source| &source.endpoint) {
        let saved = store.state().completed.sources.get(&endpoint.state_key);
        if saved.is_some_and(|saved| saved.connector == endpoint.registered.descriptor.name) {
            let context = attempt.context(endpoint, Side::Source, 0, None);
            let finder = endpoint.registered.connector.open_finder(&endpoint.request, &context);
            finder.and_then(|mut finder| finder.discard()).in_table(&endpoint.table)?;
        }
    }
    Ok(())
}
