//! Three connectors around one world: `feed` plays the test's steps, `dim` is looked up or read,
//! and `kept` holds upserts by its first column.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use mqflow_connector_api::{
    Barrier, Batch, Connector, Context, Descriptor, Error, Guarantee, Lookup, LookupPlan,
    OptionSpec, Payload, Polled, Reader, Result, RowKind, Side, SinkPlan, Snapshot, SourcePlan,
    Split, State, Table, Value, Writer,
};
use mqflow_runtime::failure::Outcome;
use mqflow_runtime::registry::Registry;
use mqflow_runtime::tables::JobPlan;
use mqflow_runtime::{Clock, Ending, RunningJob, Stop, in_process};
use mqflow_state::Store;
use parking_lot::Mutex;

pub const JOIN: &str = "JOIN dim FOR SYSTEM_TIME AS OF o.pt AS d";

#[derive(Clone)]
pub enum Step {
    /// One batch, with a message for each word.
    Send(String),
    Put(i64, &'static str),
    Remove(i64),
    Wait(u64),
    Stop,
    Fail(Error),
    Pass,
}

pub fn send(words: &str) -> Step {
    Step::Send(words.into())
}

#[derive(Default)]
pub struct World {
    pub rows: Vec<(i64, &'static str)>,
    /// One is played as each call to `dim` begins.
    pub at_calls: VecDeque<Step>,
    /// The keys of each call.
    pub calls: Vec<Vec<String>>,
    pub kept: BTreeMap<String, String>,
    steps: Vec<Step>,
    clock: Clock,
    stop: Stop,
}

impl World {
    fn play(&mut self, step: Step) -> Result<()> {
        match step {
            Step::Put(id, name) => self.rows.push((id, name)),
            Step::Remove(id) => self.rows.retain(|row| row.0 != id),
            Step::Wait(seconds) => self.clock.sleep(Duration::from_secs(seconds)),
            Step::Stop => self.stop.ask(),
            Step::Fail(error) => return Err(error),
            Step::Send(_) | Step::Pass => {}
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Part {
    name: &'static str,
    world: Arc<Mutex<World>>,
    key_columns: Vec<usize>,
    next_step: usize,
}

fn values_of(&(id, name): &(i64, &'static str)) -> [Value<'static>; 2] {
    [id.into(), name.into()]
}

impl Connector for Part {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new(self.name, "Of a test");
        descriptor.options = vec![OptionSpec::text("format", "Of the feed.")];
        (descriptor.source, descriptor.sink) =
            (Some(Guarantee::AtLeastOnce), Some(Guarantee::AtLeastOnce));
        descriptor.lookup = self.name == "dim";
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(match self.name {
            "feed" => Payload::from_option(table, "format")?,
            _ => Payload::rows(table)?,
        });
        (plan.bounded, plan.max_parallelism) = (true, Some(1));
        Ok(plan)
    }

    fn open_reader(&self, _: &Table, _: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(self.clone()))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let mut plan = SinkPlan::new(Payload::rows(table)?);
        plan.has_upserts = true;
        Ok(plan)
    }

    fn open_writer(&self, _: &Table, _: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.clone()))
    }

    fn plan_lookup(&self, _: &Table, _: &[usize]) -> Result<LookupPlan> {
        let mut plan = LookupPlan::default();
        plan.max_keys = Some(500);
        Ok(plan)
    }

    fn open_lookup(
        &self,
        _: &Table,
        key_columns: &[usize],
        _: &Context,
    ) -> Result<Box<dyn Lookup>> {
        Ok(Box::new(Self { key_columns: key_columns.to_vec(), ..self.clone() }))
    }
}

impl Reader for Part {
    fn assign(&mut self, _: Vec<Split>) -> Result<()> {
        Ok(())
    }

    fn poll(&mut self, batch: &mut Batch, _: Duration) -> Result<Polled> {
        let mut world = self.world.lock();
        batch.set_origin("message");
        if self.name == "dim" {
            let step = world.at_calls.pop_front().unwrap_or(Step::Pass);
            world.play(step)?;
            world
                .rows
                .iter()
                .for_each(|row| batch.push_row(RowKind::Insert, &values_of(row), None));
            return Ok(Polled::Finished);
        }
        match world.steps.get(self.next_step).cloned() {
            None => return Ok(Polled::Finished),
            Some(Step::Send(words)) => {
                words.split(' ').for_each(|word| batch.push(Some(word.as_bytes()), None));
            }
            Some(step) => world.play(step)?,
        }
        self.next_step += 1;
        Ok(Polled::More)
    }

    fn snapshot(&mut self, _: u64) -> Result<Snapshot> {
        Ok(Snapshot::default())
    }
}

fn joined(values: &[Value<'_>]) -> String {
    Vec::from_iter(values.iter().map(ToString::to_string)).join(",")
}

impl Lookup for Part {
    fn lookup(&mut self, keys: &Batch, found: &mut Batch) -> Result<()> {
        assert!(found.is_empty());
        let mut world = self.world.lock();
        let keys = keys.rows().map(|key| Ok(key?.values)).collect::<Result<Vec<_>>>()?;
        world.calls.push(keys.iter().map(|key| joined(key)).collect());
        let step = world.at_calls.pop_front().unwrap_or(Step::Pass);
        let played = world.play(step);
        // Backwards, as rows may be found in any order.
        for (index, key) in keys.iter().enumerate().rev() {
            for row in world.rows.iter().map(values_of) {
                if self.key_columns.iter().map(|at| &row[*at]).eq(key) {
                    found.push_found(index, &row);
                }
            }
        }
        played
    }
}

impl Writer for Part {
    fn write(&mut self, batch: &Batch) -> Result<()> {
        for row in batch.rows() {
            let (row, kept) = (row?, &mut self.world.lock().kept);
            match row.kind.is_addition() {
                true => kept.insert(row.values[0].to_string(), joined(&row.values)),
                false => kept.remove(&row.values[0].to_string()),
            };
        }
        Ok(())
    }

    fn prepare(&mut self, _: &Barrier) -> Result<State> {
        Ok(State::default())
    }
}

pub struct Rig {
    pub world: Arc<Mutex<World>>,
    /// What follows the columns of `dim`, and its connector.
    pub dim_columns: &'static str,
    pub dim_options: String,
    pub orders: &'static str,
}

pub struct Ran {
    pub ending: Outcome<Ending>,
    /// Of the table `out`, a word for each message.
    pub out: String,
    pub written: in_process::Messages,
    pub world: World,
    pub counts: BTreeMap<String, u64>,
    pub seconds: u64,
}

impl Ran {
    /// A word for each call.
    pub fn calls(&self) -> String {
        Vec::from_iter(self.world.calls.iter().map(|keys| keys.join("+"))).join(" ")
    }
}

impl Rig {
    /// `dim` has 1 a, 2 b and 2 c.
    pub fn new(dim_options: &str) -> Self {
        let rows = vec![(1, "a"), (2, "b"), (2, "c")];
        Self {
            world: Arc::new(Mutex::new(World { rows, clock: Clock::manual(), ..World::default() })),
            dim_columns: "",
            dim_options: dim_options.into(),
            orders: "(k INT, pt AS PROCTIME()) WITH ('connector' = 'feed', 'format' = 'csv', \
                     'csv.null-literal' = '-')",
        }
    }

    pub fn at_calls(self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.world.lock().at_calls.extend(steps);
        self
    }

    pub fn plan(&self, statements: &str) -> Outcome<(JobPlan, Arc<Mutex<in_process::Messages>>)> {
        let Self { dim_columns, dim_options, orders, .. } = self;
        let comma = if dim_options.is_empty() { "" } else { "," };
        let script = format!(
            "CREATE TABLE o {orders};
             CREATE TABLE dim (id INT, name STRING {dim_columns})
             WITH ('connector' = 'dim' {comma} {dim_options});
             CREATE TABLE `out` (line STRING) WITH ('connector' = 'memory', 'format' = 'raw');
             {statements}"
        );
        let part = |name| -> Box<dyn Connector> {
            Box::new(Part {
                name,
                world: self.world.clone(),
                key_columns: Vec::new(),
                next_step: 0,
            })
        };
        let registry = Registry::of(["feed", "dim", "kept"].map(part).into());
        in_process::plan(&script, Default::default(), registry)
    }

    pub fn run(self, statements: &str, steps: &[Step]) -> Ran {
        let (mut plan, written) = self.plan(statements).unwrap();
        let mut world = self.world.lock();
        (world.steps, plan.clock) = (steps.to_vec(), world.clock.clone());
        let job = RunningJob::new(plan, world.stop.clone(), None);
        drop(world);
        let ending = job.run(Store::in_memory(), || {});
        let (written, world) = (written.lock().clone(), std::mem::take(&mut *self.world.lock()));
        let lines = written.get("out").into_iter().flatten().map(|it| String::from_utf8_lossy(it));
        Ran {
            out: Vec::from_iter(lines).join(" "),
            counts: job.metrics.of("dim", Side::Source).counts(),
            seconds: world.clock.now().as_secs(),
            ending,
            written,
            world,
        }
    }

    /// Writes each row's key and the name that it finds, or `?`.
    pub fn left_join(self, hint: &str, steps: &[Step]) -> Ran {
        self.run(&query(hint, &format!("LEFT {JOIN} ON o.k = d.id")), steps)
    }
}

pub fn query(hint: &str, joins: &str) -> String {
    format!(
        "INSERT INTO `out` SELECT {hint} COALESCE(CAST(o.k AS STRING), '-') || COALESCE(d.name, '?')
         FROM o {joins};"
    )
}
