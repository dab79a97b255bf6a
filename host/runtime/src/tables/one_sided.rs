//! Warns of a source's options on a table that is only written, and the reverse. Likewise of those for
//! lookups and for scans.

use mqflow_connector_api::{OptionSpec, Options, Payload, Side};

use super::payload::find_format;
use super::{Endpoint, LookedUp, Stage, lookup_options, options};

/// One use of a table.
struct Use<'a> {
    side: Side,
    endpoint: &'a Endpoint,
    payloads: [Option<&'a Payload>; 2],
    /// The connector's own, which may already name an option.
    warnings: &'a [String],
}

pub fn warnings(stages: &[Stage]) -> Vec<String> {
    let reads = stages.iter().flat_map(|stage| &stage.sources).map(|source| Use {
        side: Side::Source,
        endpoint: &source.endpoint,
        payloads: [Some(&source.plan.value), source.plan.key.as_ref()],
        warnings: &source.plan.warnings,
    });
    let writes = stages.iter().flat_map(|stage| &stage.sinks).map(|sink| Use {
        side: Side::Sink,
        endpoint: &sink.endpoint,
        payloads: [Some(&sink.plan.value), sink.plan.key.as_ref()],
        warnings: &sink.plan.warnings,
    });
    let lookups = stages.iter().flat_map(|stage| &stage.lookups).map(|table| Use {
        side: Side::Source,
        endpoint: table.endpoint(),
        payloads: [None; 2],
        warnings: &table.warnings,
    });
    let uses: Vec<Use<'_>> = reads.chain(lookups).chain(writes).collect();
    let is_one_sided = |own: &&Use<'_>| {
        let span = &own.endpoint.table.span;
        uses.iter().all(|other| other.side == own.side || other.endpoint.table.span != *span)
    };
    let of_sides = uses.iter().filter(is_one_sided).flat_map(Use::idle_options);
    of_sides.chain(of_other_readings(stages)).collect()
}

/// For the options of a scan on a table that is only looked up, and the reverse.
fn of_other_readings(stages: &[Stage]) -> Vec<String> {
    let scanned = || stages.iter().flat_map(|stage| &stage.sources).map(|source| &source.endpoint);
    let lookups = || stages.iter().flat_map(|stage| &stage.lookups);
    let mut warnings = Vec::new();
    for Endpoint { table, request, registered, .. } in
        scanned().chain(lookups().map(LookedUp::endpoint))
    {
        let is_scanned = scanned().any(|it| it.table.span == table.span);
        let lookup = lookups().find(|it| it.plan.table.span == table.span);
        for (key, _) in request.options.given() {
            let why = match lookup {
                Some(lookup) if !is_scanned && lookup.ignores(key) => "only looks this table up",
                None if key.starts_with(lookup_options::PREFIX)
                    && lookup_options::can_look_up(&registered.descriptor) =>
                {
                    "never looks this table up"
                }
                _ => continue,
            };
            warnings.push(format!("table `{}`: '{key}' has no effect: the job {why}", table.name));
        }
    }
    warnings
}

impl Use<'_> {
    fn idle_options(&self) -> Vec<String> {
        let Endpoint { table, request, registered, .. } = self.endpoint;
        let mut keys = self.other_sides(&request.options, &options::specs(&registered.descriptor));
        for payload in self.payloads.iter().flatten().filter(|it| it.format_option.is_some()) {
            let format = find_format(self.endpoint, payload);
            let specs = format.map(|format| format.options()).unwrap_or_default();
            keys.extend(self.other_sides(&payload.options, &specs));
        }
        keys.retain(|key| !self.warnings.iter().any(|it| it.contains(&format!("'{key}'"))));
        let why = match self.side {
            Side::Source => "it is for writing, and the job only reads this table",
            Side::Sink => "it is for reading, and the job only writes this table",
        };
        keys.iter()
            .map(|key| format!("table `{}`: '{key}' has no effect: {why}", table.name))
            .collect()
    }

    fn other_sides(&self, given: &Options, specs: &[OptionSpec]) -> Vec<String> {
        let side_of = |key| options::spec_of(specs, key)?.side;
        let keys = given.given().map(|(key, _)| key);
        let idle = keys.filter(|key| side_of(key).is_some_and(|side| side != self.side));
        idle.map(|key| given.full_key(key)).collect()
    }
}
