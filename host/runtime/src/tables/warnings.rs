//! What a stage will do that its author may not expect.

use mqflow_connector_api::Guarantee;
use mqflow_planner::graph::Changes;

use super::{LookedUp, Stage};

impl Stage {
    pub fn warnings(&self) -> Vec<String> {
        let of_sources =
            self.sources.iter().map(|source| (&source.endpoint, &source.plan.warnings));
        let of_sinks = self.sinks.iter().map(|sink| (&sink.endpoint, &sink.plan.warnings));
        let of_lookups = self.lookups.iter().map(|table| (table.endpoint(), &table.warnings));
        let own = of_sources.chain(of_lookups).chain(of_sinks).flat_map(|(endpoint, warnings)| {
            warnings.iter().map(|warning| format!("table `{}`: {warning}", endpoint.table.name))
        });
        let weakened = self.routes().filter_map(|(source, _, sink)| {
            let (from, to) = (&source.endpoint.table.name, &sink.endpoint.table.name);
            let promise = source.plan.guarantee;
            (sink.plan.guarantee == Guarantee::ExactlyOnce && promise < sink.plan.guarantee).then(
                || {
                    format!(
                        "`{from}` cannot rewind, so after a crash `{to}` can repeat rows: {promise}"
                    )
                },
            )
        });
        let weak_dead_letters = self.routes().filter_map(|(source, _, sink)| {
            let dead = &self.sinks[source.dead_letters.as_ref()?.sink];
            let (name, promise) = (&dead.endpoint.table.name, dead.plan.guarantee);
            (promise < source.plan.guarantee.min(sink.plan.guarantee))
                .then(|| format!("the dead letters in `{name}` get less than the rows: {promise}"))
        });
        let stale_keys = self.routes().filter_map(|(source, route, sink)| {
            let (from, to) = (&source.endpoint.table.name, &sink.endpoint.table.name);
            (source.dead_letters.is_some() && sink.plan.has_upserts && !route.has_state).then(
                || {
                    format!(
                        "a dead letter of `{from}` leaves its key in `{to}` with an outdated row"
                    )
                },
            )
        });
        let own_repeats = (self.sources.iter())
            .filter(|source| source.repeats.is_some() && source.endpoint.request.replica.is_some())
            .map(|source| {
                format!(
                    "table `{}`: the removal of repeats is per replica: a key that reaches two \
                     replicas, or one that has restarted, passes twice",
                    source.endpoint.table.name
                )
            });
        own.chain(own_repeats)
            .chain(weakened)
            .chain(weak_dead_letters)
            .chain(stale_keys)
            .chain(self.lookup_warnings())
            .chain(self.state_warnings())
            .collect()
    }

    fn lookup_warnings(&self) -> impl Iterator<Item = String> {
        let is_at_risk = |table: &&LookedUp| {
            self.graph.nodes[table.node].output.changes != Changes::Inserts
                && !table.plan.passes_retractions
                && self.endless_table().is_some()
        };
        self.lookups.iter().filter(is_at_risk).map(|table| {
            format!(
                "updates and deletes look up `{}` again, so if that has changed they take back a \
                 row that was never written; a sink of upserts with the input's key is safe from this",
                table.plan.table.name
            )
        })
    }

    fn state_warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        for source in self.sources.iter().filter(|it| it.routes.iter().any(|it| it.has_state)) {
            let name = &source.endpoint.table.name;
            if source.plan.guarantee < Guarantee::ExactlyOnce {
                warnings.push(format!(
                    "`{name}` cannot rewind but feeds state, so a redelivered message can be \
                     counted twice or come late"
                ));
            }
            if source.dead_letters.is_some() && source.changes() != Changes::Inserts {
                warnings.push(format!(
                    "`{name}` is a changelog that feeds state, so a change that becomes a dead \
                     letter leaves the results for its key wrong"
                ));
            }
        }
        for source in self.sources.iter().filter(|_| !self.shuffles.is_empty()) {
            let (name, options) = (&source.endpoint.table.name, &source.watermark_options);
            if options.is_on_event {
                warnings.push(format!(
                    "table `{name}`: 'on-event' reaches no operator with state: between replicas, \
                     watermarks travel once a checkpoint"
                ));
            }
            if options.alignment.is_some() {
                warnings.push(format!(
                    "table `{name}`: watermarks are aligned only among the partitions of one replica"
                ));
            }
        }
        for operator in &self.operators {
            let is_endless = self.sources_of(operator).any(|source| !source.plan.bounded);
            if let Some(growth) = self.growth_of(operator).filter(|_| is_endless) {
                warnings.push(format!(
                    "the state of `{}` grows without bound: {growth}",
                    operator.plan.name
                ));
            }
        }
        warnings
    }
}
