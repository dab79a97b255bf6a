//! Takes messages from a source as a preview does: no group is joined, and nothing is acknowledged.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use mqflow_connector_api::{
    Backoff, Batch, Connector, Context, Discovery, Error, Event, Host, HostServices, Polled, Table,
};
use mqflow_runtime::failure::{Failure, InTable, Outcome};
use mqflow_runtime::tables::Source;
use parking_lot::Mutex;
use tracing::{debug, warn};

pub const EMPTY: &str = "there is no message to infer from";

/// The sample ends with the message that reaches this size.
const SAMPLE_BYTES: usize = 32 << 20;
const BATCH_MESSAGES: usize = 256;
const BATCH_BYTES: usize = 1 << 20;
const POLL_TIMEOUT: Duration = Duration::from_millis(50);
/// What a reader gets to leave in good order, once the time is up.
const LEAVING_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Message {
    pub value: Vec<u8>,
    pub key: Option<Vec<u8>>,
    /// The same for the messages of one partition or file.
    pub origin: String,
    pub position: String,
}

#[derive(Default)]
struct Shared {
    messages: Mutex<Vec<Message>>,
    last_warning: Mutex<Option<String>>,
    is_over: AtomicBool,
}

/// Null messages are passed over. The reader has a thread of its own, as it may be stuck.
pub fn take(source: &Source, limit: usize, wait: Duration) -> Outcome<Vec<Message>> {
    let (shared, (sender, ending)) = (Arc::<Shared>::default(), mpsc::channel());
    let (registered, table) = (source.endpoint.registered.clone(), source.endpoint.request.clone());
    let for_reader = shared.clone();
    thread::spawn(move || sender.send(read(&*registered.connector, &table, limit, &for_reader)));
    let ended = ending.recv_timeout(wait).ok();
    shared.is_over.store(true, Ordering::Relaxed);
    let has_ended = ended.is_some();
    match ended {
        Some(outcome) => outcome.in_table(&source.endpoint.table)?,
        None => drop(ending.recv_timeout(LEAVING_TIME)),
    }
    let messages = std::mem::take(&mut *shared.messages.lock());
    if messages.iter().any(|message| !message.value.trim_ascii().is_empty()) {
        return Ok(messages);
    }
    let last_warning = shared.last_warning.lock().take();
    let (cause, help) = match last_warning {
        _ if has_ended => ("the source is empty".into(), "try again once it holds messages".into()),
        Some(warning) => (format!("none came within {wait:?}"), warning),
        None => (
            format!("none came within {wait:?}"),
            "check the address and any start option, send a message meanwhile, or give a longer \
             --wait"
                .into(),
        ),
    };
    Err(Failure::fatal(format_args!("{EMPTY}: {cause}")).with_help(help))
}

fn read(
    connector: &dyn Connector,
    table: &Table,
    limit: usize,
    shared: &Arc<Shared>,
) -> Result<(), Error> {
    let context = context(shared);
    let mut discovery = Discovery::default();
    discovery.first_start = true;
    let mut finder = connector.open_finder(table, &context)?;
    let splits = finder.find(&discovery)?;
    let mut reader = connector.open_reader(table, &context)?;
    reader.assign(splits)?;
    let mut batch = Batch::new(table.metadata.len(), limit.min(BATCH_MESSAGES), BATCH_BYTES);
    let (mut bytes, mut backoff) = (0, Backoff::default());
    while !context.host.is_cancelled() {
        batch.clear();
        let polled = reader.poll(&mut batch, POLL_TIMEOUT);
        for message in (0..batch.len()).filter_map(|index| message_at(&batch, index)) {
            bytes += message.value.len() + message.position.len();
            let mut messages = shared.messages.lock();
            messages.push(message);
            if messages.len() == limit || bytes >= SAMPLE_BYTES {
                return Ok(());
            }
        }
        match polled {
            Ok(Polled::Finished) => break,
            Ok(_) => {}
            Err(error) if error.is_retryable() => {
                context.host.warn(error);
                thread::sleep(backoff.next_pause());
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn message_at(batch: &Batch, index: usize) -> Option<Message> {
    Some(Message {
        value: batch.values().get(index)?.to_vec(),
        key: batch.keys().get(index).map(<[u8]>::to_vec),
        origin: String::from_utf8_lossy(batch.origin(index).unwrap_or_default()).into(),
        position: batch.position(index),
    })
}

fn context(shared: &Arc<Shared>) -> Context {
    let mut context = Context::default();
    context.job_name = "infer".into();
    context.job_id = format!("{:016x}", fastrand::u64(..));
    context.attempt_id.clone_from(&context.job_id);
    context.parallelism = 1;
    context.buffer_bytes = SAMPLE_BYTES;
    context.checkpoint_interval = Duration::from_secs(10);
    context.is_preview = true;
    context.host = Host::new(Services(shared.clone()));
    context
}

struct Services(Arc<Shared>);

impl HostServices for Services {
    fn notify(&self, event: Event) {
        match event {
            Event::Warning(text) => {
                let before = self.0.last_warning.lock().replace(text.clone());
                if before.as_ref() != Some(&text) {
                    warn!("{text}");
                }
            }
            Event::Info(text) | Event::Debug(text) => debug!("{text}"),
            _ => {}
        }
    }

    fn is_cancelled(&self) -> bool {
        self.0.is_over.load(Ordering::Relaxed)
    }
}
