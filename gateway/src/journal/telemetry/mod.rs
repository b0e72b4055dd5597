//! OpenTelemetry: `metrics` for Prometheus and OTLP, and `traces` for OTLP, both made from the journal's records.

mod metrics;
mod traces;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;
use metrics::Metrics;
use opentelemetry::{KeyValue, global};
use opentelemetry_otlp::{MetricExporter, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider};
use traces::Traces;
use url::Url;

use super::record::Event;
use crate::units::duration;

const EXPORT_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Args)]
pub struct TelemetryFlags {
    /// Send traces and metrics to this OTLP/HTTP receiver, such as http://collector:4318
    #[arg(long, env = "SCRIM_OTLP_ENDPOINT", value_name = "URL", value_parser = endpoint, hide_env_values = true)]
    otlp_endpoint: Option<String>,
    /// How often to send the metrics
    #[arg(long, env = "SCRIM_OTLP_INTERVAL", value_name = "TIME", default_value = "30s", value_parser = interval)]
    otlp_interval: Duration,
    /// The share of statements to trace, from 0 to 1
    #[arg(long, env = "SCRIM_TRACE_RATIO", value_name = "RATIO", default_value_t = 1.0, value_parser = ratio)]
    trace_ratio: f64,
}

fn endpoint(text: &str) -> Result<String, &'static str> {
    let is_base = |url: &Url| ["http", "https"].contains(&url.scheme()) && url.query().or(url.fragment()).is_none();
    let url = Url::parse(text).ok().filter(is_base).ok_or("expected a URL such as http://collector:4318")?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|time| time.as_millis() >= 100).ok_or("expected at least 100ms")
}

fn ratio(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)).ok_or("expected a number from 0 to 1")
}

pub struct Telemetry {
    pub(super) prometheus: prometheus::Registry,
    meters: SdkMeterProvider,
    metrics: Metrics,
    traces: Option<Traces>,
}

impl TelemetryFlags {
    /// `None` if nobody would read it. Instruments that are made before this call count nothing.
    pub fn start(self, is_scraped: bool) -> Result<Option<Telemetry>> {
        if self.otlp_endpoint.is_none() && !is_scraped {
            return Ok(None);
        }
        let prometheus = prometheus::Registry::new();
        let scraped = opentelemetry_prometheus::exporter().with_registry(prometheus.clone()).scope_info_enabled(false);
        let resource = resource();
        let mut meters = SdkMeterProvider::builder().with_resource(resource.clone()).with_reader(scraped.build()?);
        let mut traces = None;
        if let Some(endpoint) = self.otlp_endpoint {
            scrim_auth::crypto_provider();
            let failed = "cannot set up the OTLP exporter";
            let exporter = MetricExporter::builder().with_http().with_endpoint(format!("{endpoint}/v1/metrics"));
            let exporter = exporter.with_timeout(EXPORT_TIMEOUT).build().context(failed)?;
            meters = meters.with_reader(PeriodicReader::builder(exporter).with_interval(self.otlp_interval).build());
            let exporter = SpanExporter::builder().with_http().with_endpoint(format!("{endpoint}/v1/traces"));
            let exporter = exporter.with_timeout(EXPORT_TIMEOUT).build().context(failed)?;
            traces = Some(Traces::new(exporter, resource, self.trace_ratio));
        }
        let meters = meters.build();
        global::set_meter_provider(meters.clone());
        Ok(Some(Telemetry { prometheus, meters, metrics: Metrics::new(&global::meter("scrim")), traces }))
    }
}

/// The instance's id keeps the series of replicas apart. OpenTelemetry's own variables win.
fn resource() -> Resource {
    let detected = Resource::builder().build();
    let is_stated = |key: &str| {
        detected.get(&key.to_owned().into()).is_some_and(|value| !value.as_str().starts_with("unknown_service"))
    };
    let defaults = [
        KeyValue::new("service.name", "scrim"),
        KeyValue::new("service.version", env!("CARGO_PKG_VERSION")),
        KeyValue::new("service.instance.id", format!("{:016x}", rand::random::<u64>())),
    ];
    Resource::builder().with_attributes(defaults.into_iter().filter(|it| !is_stated(it.key.as_str()))).build()
}

impl Telemetry {
    pub(super) fn observe(&self, event: &Event) {
        self.metrics.count(event);
        if let (Some(traces), Event::Statement(statement)) = (&self.traces, event) {
            traces.add(statement);
        }
    }

    /// Sends what is left.
    pub(super) fn close(self) {
        self.traces.into_iter().for_each(Traces::close);
        if self.meters.shutdown().is_err() {
            tracing::warn!("the last metrics could not be sent");
        }
    }
}
