//! Other profilers, each used in its cheapest ordinary way. Files go to the current folder.

use std::hint::black_box;

use anyhow::{Result, anyhow};
use tracing_subscriber::prelude::*;
use tracing_subscriber::{Layer, Registry};

use crate::function_shape;
use crate::spans::{Load, tracing_function};

/// The floor for any profiler that times spans.
pub fn clock_reads(load: Load) -> Result<f64> {
    fn read() {
        // SAFETY: every x86-64 processor has the instruction.
        black_box(unsafe { std::arch::x86_64::_rdtsc() });
    }
    macro_rules! span {
        ($name:literal) => {
            read();
            read();
        };
    }
    Ok(load.run(|_| function_shape!(span)))
}

/// No viewer is attached, so Tracy keeps its events in memory.
pub fn tracy(load: Load) -> Result<f64> {
    macro_rules! span {
        ($name:literal) => {
            let _span = tracy_client::span!($name);
        };
    }
    let _client = tracy_client::Client::start();
    Ok(load.run(|_| function_shape!(span)))
}

pub fn hotpath(load: Load) -> Result<f64> {
    let _guard = hotpath::HotpathGuardBuilder::new("main").build();
    Ok(load.run(|_| {
        hotpath::measure_block!("compile", {
            for _ in 0..3 {
                hotpath::measure_block!("kind", {
                    for _ in 0..2 {
                        hotpath::measure_block!("phase", {});
                    }
                });
            }
        });
    }))
}

pub fn measureme(load: Load) -> Result<f64> {
    let profiler = measureme::Profiler::new("spans").map_err(|error| anyhow!(error))?;
    let kind = profiler.alloc_string("span");
    let label = measureme::EventId::from_label(profiler.alloc_string("phase"));
    macro_rules! span {
        ($name:literal) => {
            let _span = profiler.start_recording_interval_event(kind, label, 0);
        };
    }
    Ok(load.run(|_| function_shape!(span)))
}

pub fn puffin(load: Load) -> Result<f64> {
    macro_rules! span {
        ($name:literal) => {
            puffin::profile_scope!($name);
        };
    }
    puffin::set_scopes_on(true);
    let _frames = puffin::GlobalFrameView::default();
    let thread_ns = load.run(|_| function_shape!(span));
    puffin::GlobalProfiler::lock().new_frame();
    Ok(thread_ns)
}

pub fn fastrace(load: Load) -> Result<f64> {
    use fastrace::collector::{Config, Reporter, SpanContext, SpanRecord};
    struct Discard;
    impl Reporter for Discard {
        fn report(&mut self, _: Vec<SpanRecord>) {}
    }
    macro_rules! span {
        ($name:literal) => {
            let _span = fastrace::local::LocalSpan::enter_with_local_parent($name);
        };
    }
    fastrace::set_reporter(Discard, Config::default());
    let thread_ns = load.run(|_| {
        let root = fastrace::Span::root("compile", SpanContext::random());
        let _parent = root.set_local_parent();
        function_shape!(span, {});
    });
    fastrace::flush();
    Ok(thread_ns)
}

pub fn registry(load: Load) -> Result<f64> {
    struct Idle;
    impl Layer<Registry> for Idle {}
    Ok(through_layer(load, Idle))
}

pub fn tracing_tracy(load: Load) -> Result<f64> {
    Ok(through_layer(load, tracing_tracy::TracyLayer::default()))
}

pub fn tracing_chrome(load: Load) -> Result<f64> {
    let (layer, _guard) = tracing_chrome::ChromeLayerBuilder::new().file("spans.json").build();
    Ok(through_layer(load, layer))
}

pub fn tracing_flame(load: Load) -> Result<f64> {
    let (layer, _guard) = tracing_flame::FlameLayer::with_file("spans.folded")?;
    Ok(through_layer(load, layer))
}

fn through_layer(load: Load, layer: impl Layer<Registry> + Send + Sync) -> f64 {
    tracing_subscriber::registry().with(layer).init();
    load.run(tracing_function)
}
