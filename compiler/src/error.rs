//! Why a module could not be compiled.

use std::fmt;

use crate::printable;

/// One line that gives the function, the offset and the cause. The caller adds the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    function: Option<String>,
    offset: Option<u64>,
    message: String,
    cancelled: bool,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { function: None, offset: None, message, cancelled: false }))
    }

    pub(crate) fn cancelled() -> Self {
        let mut error = Self::new("the compilation was cancelled");
        error.0.cancelled = true;
        error
    }

    /// Sets the offset, unless a more exact one is already known.
    pub(crate) fn at(mut self, offset: u64) -> Self {
        self.0.offset.get_or_insert(offset);
        self
    }

    pub(crate) fn in_function(mut self, name: impl Into<String>) -> Self {
        self.0.function = Some(name.into());
        self
    }

    /// Whether the work was stopped through [`Options::cancel`](crate::Options::cancel).
    pub fn is_cancelled(&self) -> bool {
        self.0.cancelled
    }
}

impl From<wasmparser::BinaryReaderError> for Error {
    fn from(error: wasmparser::BinaryReaderError) -> Self {
        Self::new(error.message()).at(error.offset())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(function) = &self.0.function {
            write!(f, "function {}: ", printable(function))?;
        }
        if let Some(offset) = self.0.offset {
            write!(f, "offset {offset:#x}: ")?;
        }
        f.write_str(&printable(&self.0.message))
    }
}

impl std::error::Error for Error {}
