//! Function names: from the name section, else an export, else the index.

use std::borrow::Cow;
use std::fmt::{self, Write};

use wasmparser::{ExternalKind, Name, NameSectionReader};

use super::Module;

/// A name that would be longer stays mangled.
const MAX_DEMANGLED_BYTES: usize = 16 << 10;

impl Module {
    /// The name that function `index` is shown under, demangled if it is Rust's or C++'s.
    pub fn function_name(&self, index: u32) -> Cow<'_, str> {
        match self.functions[index as usize].name.as_deref() {
            Some(name) => demangle(name).map_or(Cow::Borrowed(name), Cow::Owned),
            None => Cow::Owned(format!("func[{index}]")),
        }
    }

    /// Whether the module defines a function that [`Dump::function`](crate::Dump::function) can
    /// call `name`.
    pub fn has_function(&self, name: &str) -> bool {
        self.defined_functions().any(|index| self.function_answers_to(index, name))
    }

    /// Whether `name` is how a user would refer to function `index`: by the name shown, its
    /// mangled form, or the index.
    pub(crate) fn function_answers_to(&self, index: u32, name: &str) -> bool {
        name.parse() == Ok(index)
            || self.functions[index as usize].name.as_deref() == Some(name)
            || self.function_name(index) == name
    }

    /// Custom sections cannot make a module invalid, so a damaged one is used as far as it reads.
    pub(super) fn read_names(&mut self, section: NameSectionReader<'_>) {
        for subsection in section.into_iter().map_while(Result::ok) {
            let Name::Function(names) = subsection else { continue };
            for naming in names.into_iter().map_while(Result::ok) {
                if let Some(function) = self.functions.get_mut(naming.index as usize)
                    && !naming.name.is_empty()
                {
                    function.name = Some(naming.name.into());
                }
            }
        }
    }

    pub(super) fn name_exported_functions(&mut self) {
        for export in &self.exports {
            if export.kind == ExternalKind::Func && !export.name.is_empty() {
                let function = &mut self.functions[export.index as usize];
                function.name.get_or_insert_with(|| export.name.as_str().into());
            }
        }
    }
}

fn demangle(name: &str) -> Option<String> {
    let mut out = Bounded(String::new());
    if let Ok(rust) = rustc_demangle::try_demangle(name) {
        write!(out, "{rust:#}").ok()?;
    } else {
        // Without the prefix, a plain name such as `f` would be read as the type `float`.
        let symbol =
            cpp_demangle::Symbol::new(Some(name).filter(|name| name.starts_with("_Z"))?).ok()?;
        symbol.structured_demangle(&mut out, &Default::default()).ok()?;
    }
    Some(out.0)
}

/// Back-references let a short mangled name stand for an exponentially long one.
struct Bounded(String);

impl Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}
