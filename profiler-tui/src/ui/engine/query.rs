//! A question that a view keeps asking of the model.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use super::Model;

/// Holds a question and its latest answer; see [`Canvas::ask`](crate::ui::canvas::Canvas::ask).
pub struct Query<K, T> {
    question: Option<Arc<Question<K, T>>>,
    answer: Option<Arc<T>>,
}

struct Question<K, T> {
    key: K,
    fetch: fn(&mut Model, &K) -> T,
    answer: Mutex<Option<Arc<T>>>,
    /// The version of the model that was last asked; 0 if none was.
    version: AtomicU64,
}

/// A question as the engine sees it.
pub(in crate::ui) trait Job: Send + Sync {
    /// Answers it, and says so, unless this version of the model has done that already.
    fn run(&self, model: &mut Model, version: u64) -> bool;
}

impl<K: PartialEq + Send + Sync + 'static, T: Send + Sync + 'static> Query<K, T> {
    /// The answer that is on the screen.
    pub fn shown(&self) -> Option<Arc<T>> {
        self.answer.clone()
    }

    pub(in crate::ui) fn job(&mut self, key: K, fetch: fn(&mut Model, &K) -> T) -> Arc<dyn Job> {
        self.refresh();
        self.question.take_if(|question| question.key != key);
        let (answer, version) = Default::default();
        self.question
            .get_or_insert_with(|| Arc::new(Question { key, fetch, answer, version }))
            .clone()
    }

    pub(in crate::ui) fn refresh(&mut self) -> Option<Arc<T>> {
        let question = self.question.as_ref()?;
        let fresh = question.answer.lock().unwrap_or_else(PoisonError::into_inner).take();
        self.answer = fresh.or(self.answer.take());
        self.shown()
    }
}

impl<K, T> Default for Query<K, T> {
    fn default() -> Self {
        Self { question: None, answer: None }
    }
}

impl<K: Send + Sync, T: Send + Sync> Job for Question<K, T> {
    fn run(&self, model: &mut Model, version: u64) -> bool {
        let is_stale = self.version.swap(version, Relaxed) != version;
        if is_stale {
            let answer = Arc::new((self.fetch)(model, &self.key));
            *self.answer.lock().unwrap_or_else(PoisonError::into_inner) = Some(answer);
        }
        is_stale
    }
}
