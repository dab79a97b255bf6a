//! A connector that keeps messages in an append-only file, one per line.

mod sink;
mod source;

use mqflow_connector_api::{
    Connector, Context, Descriptor, Error, Guarantee, OptionSpec, Payload, Reader, Result,
    SinkPlan, SourcePlan, SplitFinder, Table, Writer, export_connectors,
};

export_connectors!(LineFile);

struct LineFile;

impl Connector for LineFile {
    fn describe(&self) -> Descriptor {
        let mut descriptor = Descriptor::new("{{name}}", "An append-only file of lines");
        descriptor.source = Some(Guarantee::ExactlyOnce);
        descriptor.sink = Some(Guarantee::AtLeastOnce);
        descriptor.options = vec![
            OptionSpec::text("path", "The file.").required(),
            OptionSpec::text("format", "The format of each line.").required(),
            OptionSpec::boolean("bounded", "Whether to stop at the end of the file.")
                .default("false")
                .source(),
        ];
        descriptor
    }

    fn plan_source(&self, table: &Table) -> Result<SourcePlan> {
        let mut plan = SourcePlan::new(Payload::from_option(table, "format")?);
        plan.guarantee = Guarantee::ExactlyOnce;
        plan.bounded = table.options.boolean("bounded")?;
        plan.identity = table.options.text("path")?.into();
        plan.max_parallelism = Some(1);
        Ok(plan)
    }

    fn open_finder(&self, _table: &Table, _context: &Context) -> Result<Box<dyn SplitFinder>> {
        Ok(Box::new(source::WholeFile))
    }

    fn open_reader(&self, table: &Table, context: &Context) -> Result<Box<dyn Reader>> {
        Ok(Box::new(source::LineReader::new(table, context)?))
    }

    fn plan_sink(&self, table: &Table) -> Result<SinkPlan> {
        let mut plan = SinkPlan::new(Payload::from_option(table, "format")?);
        plan.max_parallelism = Some(1);
        Ok(plan)
    }

    fn open_writer(&self, table: &Table, _context: &Context) -> Result<Box<dyn Writer>> {
        Ok(Box::new(sink::LineWriter::open(table.options.text("path")?)?))
    }
}

fn failed(path: &str, cause: std::io::Error) -> Error {
    Error::fatal(cause).at(path)
}
