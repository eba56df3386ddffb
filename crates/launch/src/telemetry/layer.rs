//! Turning `tracing`'s spans into OpenTelemetry's.

use std::{fmt, time::SystemTime};

use latigo_core::spans::OUTCOME;
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
    span::{Attributes, Id, Record},
};
use tracing_subscriber::{Layer, layer::Context, registry::LookupSpan};

use super::{
    export::Queue,
    otlp::{Ids, Scalar, Span},
};

pub(super) struct SpanLayer {
    pub(super) queue: Queue,
    /// The parent of the spans that have none in this process.
    pub(super) parent: Option<Ids>,
}

impl SpanLayer {
    /// The ids stay behind, for a child that starts later.
    fn finish<S: Subscriber + for<'a> LookupSpan<'a>>(&self, id: &Id, context: &Context<'_, S>) {
        if let Some(span) = context.span(id).and_then(|span| span.extensions_mut().remove::<Span>()) {
            self.queue.push(Span { end: SystemTime::now(), ..span });
        }
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for SpanLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(own) = context.span(id) else { return };
        let parent = own.parent().and_then(|parent| parent.extensions().get::<Ids>().copied()).or(self.parent);
        let mut span = Span::starting(own.name(), parent);
        attributes.record(&mut span);
        let mut extensions = own.extensions_mut();
        extensions.insert(span.ids);
        extensions.insert(span);
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let is_over = context.span(id).is_some_and(|own| {
            own.extensions_mut().get_mut::<Span>().is_some_and(|span| {
                values.record(span);
                span.attributes.contains_key(OUTCOME)
            })
        });
        if is_over {
            self.finish(id, &context);
        }
    }

    /// The only events that pass this layer's filter with fields are those with content that the user asked for.
    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        if let Some(own) = context.event_span(event)
            && let Some(span) = own.extensions_mut().get_mut::<Span>()
        {
            event.record(span);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        self.finish(&id, &context);
    }
}

impl Visit for Span {
    fn record_str(&mut self, field: &Field, text: &str) {
        match (field.name(), self.attributes.get_mut(field.name())) {
            ("message", _) => {}
            ("otel.name", _) => self.name = text.into(),
            ("otel.kind", _) => self.is_client = text == "client",
            // Each is a JSON array, and a turn that is steered has more than one.
            (name, Some(Scalar::Text(earlier))) if name.ends_with(".messages") => {
                earlier.pop();
                *earlier += &text.replacen('[', ",", 1);
            }
            (name, _) => _ = self.attributes.insert(name, Scalar::Text(text.into())),
        }
    }

    fn record_i64(&mut self, field: &Field, number: i64) {
        self.attributes.insert(field.name(), Scalar::Number(number));
    }

    fn record_u64(&mut self, field: &Field, number: u64) {
        self.record_i64(field, number.try_into().unwrap_or(i64::MAX));
    }

    fn record_bool(&mut self, field: &Field, flag: bool) {
        self.attributes.insert(field.name(), Scalar::Flag(flag));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
