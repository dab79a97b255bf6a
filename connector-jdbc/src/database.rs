//! What each kind of database provides. Buffering, retries and splits are the same for all.

use mqflow_connector_api::{Batch, Error, Result, Value};

use crate::scan::{ScanRange, ScannedRows};
use crate::target::Target;

/// Why a call on a database has failed. Its transaction is rolled back, or its session is dropped.
#[derive(Debug, Clone)]
pub enum Failure {
    /// The server is out of reach, has closed the connection, or has become a standby.
    Lost(String),
    /// The same call may succeed later, as after a deadlock. The session is opened again.
    Passing(String),
    /// One of the rows is at fault, as for a constraint or a length. The session is still good.
    Refused(String),
    /// A trigger has raised an error, which may pass or be one row's. The session is still good.
    Objected(String),
    /// No retry helps: a wrong password, a missing table, a column that does not fit.
    Final(Error),
}

pub type Outcome<T> = Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Lost(cause) | Failure::Passing(cause) => Self::retryable(cause),
            Failure::Refused(cause) | Failure::Objected(cause) => Self::fatal(cause),
            Failure::Final(error) => error,
        }
    }
}

/// One table of one database. Each `open_*` connects, and checks the real table against the
/// declared one. A session that has failed is dropped, and another one opened.
pub trait Database: Sized + Send + Sync + 'static {
    /// The values of option `driver` that suit it.
    const DRIVERS: &[&str];
    const DEFAULT_PORT: u16;

    type Sink: SinkSession;
    type Lookup: LookupSession;
    type Scan: ScanSession;

    /// Checks the URL's parameters and the columns' types, with no network and no files.
    fn new(target: Target) -> Result<Self>;

    /// For the parameters that have no effect here.
    fn warnings(&self) -> Vec<String>;

    fn open_sink(&self) -> impl Future<Output = Outcome<Self::Sink>> + Send;

    fn open_lookup(&self, key: &[usize]) -> impl Future<Output = Outcome<Self::Lookup>> + Send;

    fn open_scan(&self) -> impl Future<Output = Outcome<Self::Scan>> + Send;
}

/// Rows with all of the table's columns. Where it has a primary key, no key comes twice.
#[derive(Debug, Default)]
pub struct Changes<'a> {
    /// Appended, or upserted if the table has a primary key. Their order counts where the database
    /// takes two keys for one.
    pub writes: Vec<Vec<Value<'a>>>,
    /// Only their key columns count.
    pub deletes: Vec<Vec<Value<'a>>>,
    /// How many of the last writes came after a delete, and may have its key in another spelling.
    pub late_count: usize,
}

impl<'a> Changes<'a> {
    pub fn late_writes(&self) -> &[Vec<Value<'a>>] {
        &self.writes[self.writes.len() - self.late_count..]
    }
}

/// Takes the number of rows with the keys of the late writes, before and after the deletes. Only the
/// database knows which keys are equal. The refusal leads to smaller transactions, in order.
pub fn check_late_writes(before: i64, after: i64) -> Outcome<()> {
    match after < before {
        true => Err(Failure::Refused("a delete has taken the row of a later write".into())),
        false => Ok(()),
    }
}

pub trait SinkSession: Send + 'static {
    /// Applies all in one transaction, or none: first the writes, then the deletes, which must pass
    /// [`check_late_writes`].
    fn apply(&mut self, changes: &Changes<'_>) -> impl Future<Output = Outcome<()>> + Send;
}

pub trait LookupSession: Send + 'static {
    /// Calls `found.push_found` for each row that the database takes as equal to one of `keys`.
    fn find(
        &mut self,
        keys: &[Vec<Value<'_>>],
        found: &mut Batch,
    ) -> impl Future<Output = Outcome<()>> + Send;
}

pub trait ScanSession: Send + 'static {
    /// The columns that order a scan, so that it can resume: the real table's primary key, else
    /// the declared one, else none.
    fn order(&self) -> Vec<String>;

    /// Streams the rows of `range`, in that order, to `rows`.
    fn scan(
        &mut self,
        range: &ScanRange,
        rows: &mut ScannedRows,
    ) -> impl Future<Output = Outcome<()>> + Send;
}
