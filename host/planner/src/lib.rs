//! Parses Flink SQL scripts and plans them. Knows no connector and no format.
//!
//! `syntax` reads statements; `catalog` keeps the tables; `query` plans each INSERT or SELECT,
//! with `bind` turning its expressions into typed ones; `graph` joins the statements into plain data.

mod bind;
mod catalog;
mod error;
pub mod graph;
mod job;
mod limits;
mod query;
mod redaction;
mod report;
mod session;
mod settings;
mod syntax;

use mqflow_expr::user::Library;

pub use error::suggest;
pub use job::*;
pub use settings::SETTINGS;

/// Plans a whole script, or reports its first fault. Touches neither network nor files.
pub fn plan(script: &str, environment: &Environment<'_>) -> Result<Job, SqlError> {
    let (job, faults) = plan_all(script, environment);
    faults.into_iter().next().map_or(Ok(job), Err)
}

/// Goes on after a fault. Gives all that could be planned, and every fault in the order found,
/// but for those that only follow from another. A job with faults is not for running.
pub fn plan_all(script: &str, environment: &Environment<'_>) -> (Job, Vec<SqlError>) {
    plan_on_own_stack(script, 0, environment, None)
}

/// As [`plan_all`], with the functions that `CREATE FUNCTION` can name.
pub fn plan_with(
    script: &str,
    environment: &Environment<'_>,
    library: &dyn Library,
) -> (Job, Vec<SqlError>) {
    plan_on_own_stack(script, 0, environment, Some(library))
}

/// As [`plan_with`], where all before `own_start` is definitions that other jobs share.
pub fn plan_after_shared(
    script: &str,
    own_start: usize,
    environment: &Environment<'_>,
    library: &dyn Library,
) -> (Job, Vec<SqlError>) {
    plan_on_own_stack(script, own_start, environment, Some(library))
}

fn plan_on_own_stack(
    script: &str,
    own_start: usize,
    environment: &Environment<'_>,
    library: Option<&dyn Library>,
) -> (Job, Vec<SqlError>) {
    let source = syntax::Source::new(script, environment.variable);
    let overrides = environment.overrides;
    // On a stack of known size, so that the limits hold whichever thread calls.
    std::thread::scope(|scope| {
        let planner = std::thread::Builder::new()
            .name("planner".into())
            .stack_size(limits::PLANNING_STACK_BYTES)
            .spawn_scoped(scope, || session::plan(&source, own_start, overrides, library));
        match planner {
            Ok(planner) => planner.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => {
                let fault = SqlError::at(0..0, format!("cannot start the planner: {error}"));
                (Job::default(), vec![fault])
            }
        }
    })
}
