//! `mqflow infer`: samples a source, and prints a `CREATE TABLE` that reads it.
//!
//! `setup` plans a table of bytes, which `sample` reads. One of the `readings` finds the format and
//! the columns. `trial` then runs the real decoder on the sample, and `event_time` looks at its rows.

mod draft;
mod event_time;
mod given;
mod keys;
mod names;
mod part;
mod readings;
mod sample;
mod saved;
mod setup;
mod times;
mod trial;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use mqflow_connector_api::parse_duration;
use mqflow_runtime::failure::{Failure, Outcome};
use mqflow_runtime::registry::Registry;
use tracing::info;

use self::readings::{Schemas, files};
use self::setup::Setup;
use crate::logging::LogFormat;
use crate::results::counted;

const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
#[group(id = "infer")]
pub struct Args {
    /// An option of the table, such as connector=kafka. Give it again for each
    #[arg(long = "option", value_name = "KEY=VALUE", required = true)]
    options: Vec<String>,

    /// The table's name
    #[arg(long, value_name = "NAME", default_value = "t", value_parser = table_name)]
    name: String,

    /// Sample at most this many messages
    #[arg(long, value_name = "N", default_value = "1000")]
    limit: NonZeroUsize,

    /// Sample for at most this long
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = waiting_time)]
    wait: Duration,

    /// Also write the sample to this new file, as an input for `mqflow test`
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// Fill in ${NAME} in the options [env: MQFLOW_VAR, one pair a line]
    #[arg(long = "var", value_name = "NAME=VALUE")]
    variables: Vec<String>,

    /// Fill in ${NAME} from the file NAME in this folder
    #[arg(long, env = "MQFLOW_SECRETS_DIR", value_name = "DIR")]
    secrets_dir: Option<PathBuf>,

    /// A setting, such as one for S3 [env: MQFLOW_SET, one pair a line]
    #[arg(long = "set", value_name = "KEY=VALUE")]
    settings: Vec<String>,
}

/// Returns the exit status.
pub fn run(args: &Args, registry: Registry, format: LogFormat) -> i32 {
    // Not through `print`, which would put stars into a name that happens to spell a password.
    let printed = infer(args, &registry).and_then(|text| super::write_stdout(text.as_bytes()));
    printed.map_or_else(|failure| super::report(&failure, None, format), |()| 0)
}

fn infer(args: &Args, registry: &Registry) -> Outcome<String> {
    let setup = Setup::new(args, registry)?;
    if args.save.is_some() && setup.reads_plain_files() {
        return Err(Failure::invalid("--save is for a queue's messages")
            .with_help("give `mqflow test` the files themselves"));
    }
    let probe = setup.probe()?;
    let mut messages = setup.sample(&probe)?;
    let mut schemas = Schemas::default();
    let reading = match setup.reads_plain_files() {
        true => files::read(&setup, &probe, &mut messages, &mut schemas)?,
        false => readings::read(&messages, &setup.value, &mut schemas)?,
    };
    let mut draft = setup.draft(&reading);
    let mut key_schemas = Schemas::default();
    keys::add(&mut draft, &setup, &reading, &messages, &mut key_schemas)?;
    if reading.cuts_files_its_own_way {
        messages = setup.sample_again(&setup.plan(&draft)?)?;
    }
    let times = trial::settle(&mut draft, &setup, &reading, &messages, [&schemas, &key_schemas])?;
    event_time::suggest(&mut draft, times, &setup.descriptor);
    args.save.iter().try_for_each(|path| saved::save(path, &messages, &draft))?;
    let text = setup.finish(draft)?;
    info!("read a sample of {} as {}", counted(messages.len(), "message"), reading.format);
    Ok(text)
}

fn table_name(name: &str) -> Result<String, &'static str> {
    let is_usable = mqflow_formats::outline::is_usable_name(name);
    is_usable.then(|| name.into()).ok_or("a name has 1 to 256 bytes, and no control character")
}

fn waiting_time(text: &str) -> Result<Duration, &'static str> {
    let time = parse_duration(text).filter(|time| !time.is_zero() && *time <= LONGEST_WAIT);
    time.ok_or("give a time of up to a day, such as 30s or 2min")
}
