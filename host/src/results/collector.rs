//! Takes a job's rows in place of its sinks, and keeps the table that each would end with.

use mqflow_connector_api::Batch;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::tables::{JobPlan, RESULT_TABLE};
use mqflow_runtime::{Outlet, Viewer};
use mqflow_types::Rows;
use parking_lot::Mutex;

use super::{FinalTable, Shape};

/// What to call each sink, by stage. Bare SELECTs are numbered.
pub fn sink_titles(plan: &JobPlan) -> Vec<Vec<String>> {
    let mut selects = 0;
    let mut title = |name: &String| {
        selects += usize::from(name == RESULT_TABLE);
        if name == RESULT_TABLE { format!("SELECT {selects}") } else { name.clone() }
    };
    let stages = plan.stages.iter().map(|stage| stage.sinks.iter());
    stages.map(|sinks| sinks.map(|sink| title(&sink.endpoint.table.name)).collect()).collect()
}

pub struct Collected {
    pub title: String,
    pub shape: Shape,
    pub table: Mutex<FinalTable>,
}

pub struct Collector {
    /// One for each title: the statements that write a table share it.
    pub sinks: Vec<Collected>,
    /// By stage and sink, an index into `sinks`.
    places: Vec<Vec<usize>>,
    /// For each table.
    limit_mb: usize,
}

impl Collector {
    pub fn new(plan: &JobPlan, limit_mb: usize) -> Self {
        let (mut sinks, mut places) = (Vec::<Collected>::new(), Vec::new());
        for (stage, titles) in plan.stages.iter().zip(sink_titles(plan)) {
            let place = |(sink, title): (_, String)| {
                let shape = Shape::of(sink);
                let is_same = |it: &Collected| it.title == title && it.shape.fields == shape.fields;
                sinks.iter().position(is_same).unwrap_or_else(|| {
                    let table = Mutex::new(FinalTable::new(shape.key.clone()));
                    sinks.push(Collected { title, shape, table });
                    sinks.len() - 1
                })
            };
            places.push(stage.sinks.iter().zip(titles).map(place).collect());
        }
        Self { sinks, places, limit_mb }
    }
}

impl Viewer for Collector {
    fn takes_whole_batches(&self) -> bool {
        true
    }

    fn outlet(&self, stage: usize, sink: usize) -> Box<dyn Outlet + '_> {
        let sink = &self.sinks[self.places[stage][sink]];
        Box::new(IntoTable { sink, limit_mb: self.limit_mb, held: Vec::new() })
    }
}

struct IntoTable<'a> {
    sink: &'a Collected,
    limit_mb: usize,
    held: Vec<Rows>,
}

impl Outlet for IntoTable<'_> {
    fn hold(&mut self, rows: &Rows, _: &Batch) -> Result<(), String> {
        self.held.push(rows.clone());
        Ok(())
    }

    fn held_bytes(&self) -> usize {
        let columns = self.held.iter().flat_map(|rows| &rows.columns);
        columns.map(|column| column.get_buffer_memory_size()).sum()
    }

    fn clear(&mut self) {
        self.held.clear();
    }

    fn write(&mut self) -> Outcome<()> {
        let mut table = self.sink.table.lock();
        self.held.drain(..).for_each(|rows| table.apply(&rows));
        if table.bytes() >> 20 < self.limit_mb {
            return Ok(());
        }
        let (title, limit) = (&self.sink.title, self.limit_mb);
        Err(Failure::fatal(format_args!("the rows of `{title}` take more than {limit} MiB"))
            .with_help("they are kept in memory: read less input, or filter it"))
    }
}
