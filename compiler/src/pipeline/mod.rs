//! Spreads a module's functions over threads and links the results.

mod function;
mod jobs;
mod phases;
mod runner;

use std::cmp::Reverse;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::thread;

pub use phases::{PHASES, Phase, SWITCHES};

use crate::output::{Fragments, link};
use crate::{Code, Error, Module, Options};
use function::Worker;

/// A thread is not worth starting for fewer bytes of code than this.
const BYTES_PER_THREAD: usize = 4096;

/// Compiles every function of `module`. The result is the same for any number of threads, and so
/// is the error, which is that of the invalid function with the lowest index.
///
/// Each function and phase is a `tracing` span, and all their memory comes from zones.
pub fn compile(module: &Module, options: &Options) -> Result<Code, Error> {
    options.check(module)?;
    let size = |function: u32| module.functions[function as usize].body.len();
    let mut order: Vec<u32> = module.defined_functions().collect();
    let bytes: usize = order.iter().map(|&function| size(function)).sum();
    if !options.is_announced {
        announce(module);
    }
    let threads = options
        .threads
        .or_else(|| thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    let threads = threads.min(order.len()).min(bytes / BYTES_PER_THREAD).max(1);
    // The giants go first, so that none is left to run alone at the end.
    order.sort_by_key(|&function| {
        Reverse(Some(size(function)).filter(|&size| size * threads * 64 > bytes))
    });

    let queue = Queue {
        module,
        options,
        order,
        next: AtomicUsize::new(0),
        first_failed: AtomicU32::new(u32::MAX),
        error: Mutex::new(None),
    };
    let dispatcher = tracing::dispatcher::get_default(Clone::clone);
    let outputs: Vec<_> = thread::scope(|scope| {
        let work = || tracing::dispatcher::with_default(&dispatcher, || queue.work());
        let spawn = |number| {
            thread::Builder::new().name(format!("worker {number}")).spawn_scoped(scope, work)
        };
        // If a thread cannot be started, the others do its share.
        let helpers: Vec<_> = (1..threads).map_while(|number| spawn(number + 1).ok()).collect();
        let own = queue.work();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        std::iter::once(own).chain(joined).collect()
    });
    if let Some((_, error)) =
        queue.error.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner())
    {
        return Err(error);
    }
    if options.cancel.load(Relaxed) {
        return Err(Error::cancelled());
    }
    let (parts, dumps): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
    let mut code = link(module, &parts.into_iter().flatten().collect::<Vec<_>>())?;
    let mut dumps: Vec<_> = dumps.into_iter().flatten().collect();
    dumps.sort_unstable();
    code.dump = dumps.into_iter().map(|(_, text)| text).collect();
    Ok(code)
}

/// Tells the profiler how much work `module` is. See [`Options::is_announced`].
pub fn announce(module: &Module) {
    let bodies = &module.functions[module.imported_functions as usize..];
    let bytes: usize = bodies.iter().map(|function| function.body.len()).sum();
    tracing::info!(functions_expected = bodies.len(), size_expected = bytes);
}

struct Queue<'a> {
    module: &'a Module,
    options: &'a Options,
    order: Vec<u32>,
    next: AtomicUsize,
    /// Functions with a higher index no longer matter.
    first_failed: AtomicU32,
    error: Mutex<Option<(u32, Error)>>,
}

impl Queue<'_> {
    fn work(&self) -> (Vec<Fragments>, Vec<(u32, String)>) {
        let mut worker = Worker::default();
        while let Some(&function) = self.order.get(self.next.fetch_add(1, Relaxed))
            && !self.options.cancel.load(Relaxed)
        {
            if function < self.first_failed.load(Relaxed)
                && let Err(error) = worker.compile(self.module, self.options, function)
            {
                self.first_failed.fetch_min(function, Relaxed);
                let mut first = self.error.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
                if first.as_ref().is_none_or(|&(other, _)| function < other) {
                    *first =
                        Some((function, error.in_function(self.module.function_name(function))));
                }
            }
        }
        (worker.fragments, worker.dumps)
    }
}
