//! An optimizing WebAssembly to x86-64 compiler.
