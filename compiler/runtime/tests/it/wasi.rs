use std::fs;
use std::path::Path;

use tempfile::TempDir;
use zonetop_compiler::Module;
use zonetop_runtime::{Config, Program, run_program};

use crate::options;

const IMPORTS: [(&str, &str); 13] = [
    ("path_open", "i32 i32 i32 i32 i32 i64 i64 i32 i32"),
    ("path_rename", "i32 i32 i32 i32 i32 i32"),
    ("path_symlink", "i32 i32 i32 i32 i32"),
    ("path_create_directory", "i32 i32 i32"),
    ("path_unlink_file", "i32 i32 i32"),
    ("path_filestat_get", "i32 i32 i32 i32 i32"),
    ("fd_read", "i32 i32 i32 i32"),
    ("fd_write", "i32 i32 i32 i32"),
    ("fd_seek", "i32 i64 i32 i32"),
    ("fd_readdir", "i32 i32 i32 i64 i32"),
    ("fd_close", "i32"),
    ("poll_oneoff", "i32 i32 i32 i32"),
    ("random_get", "i32 i32"),
];

const BADF: i64 = 8;
const FAULT: i64 = 21;
const NOENT: i64 = 44;
const NOTDIR: i64 = 54;
const PERM: i64 = 63;

/// Builds a function that gives one number for each step. The folder is descriptor 3.
#[derive(Default)]
struct Steps {
    data: String,
    code: Vec<String>,
}

impl Steps {
    /// The address and length of a copy of `text`.
    fn text(&mut self, text: &str) -> String {
        let address = 1000 + self.data.len();
        self.data += text;
        format!("{address} {}", text.len())
    }

    /// Gives the error number.
    fn call(&mut self, name: &str, arguments: &str) -> &mut Self {
        let (_, types) = IMPORTS.iter().find(|import| import.0 == name).unwrap();
        let constants = types.split(' ').zip(arguments.split(' '));
        let pushes: String = constants.map(|(ty, value)| format!("{ty}.const {value} ")).collect();
        self.code.push(format!("{pushes} call ${name} i64.extend_i32_u"));
        self
    }

    /// Opens for reading and writing, following links. `how` is 1 to create and 2 for a folder.
    fn open(&mut self, path: &str, how: u32) -> &mut Self {
        let path = self.text(path);
        self.call("path_open", &format!("3 1 {path} {how} 66 0 0 0"))
    }

    fn peek(&mut self, load: &str, address: u32) -> &mut Self {
        self.code.push(format!("(i64.{load} (i32.const {address}))"));
        self
    }

    /// Gives 0.
    fn poke(&mut self, address: u32, value: u64) -> &mut Self {
        self.code
            .push(format!("(i64.store (i32.const {address}) (i64.const {value})) i64.const 0"));
        self
    }

    fn run(&self, folder: &Path) -> Vec<i64> {
        let imports = IMPORTS.map(|(name, types)| {
            format!(r#"(import "wasi_snapshot_preview1" "{name}" (func ${name} (param {types}) (result i32)))"#)
        });
        let text = format!(
            r#"{} (memory 1) (data (i32.const 1000) "{}") (func (export "_start") (result {}) {})"#,
            imports.concat(),
            self.data,
            "i64 ".repeat(self.code.len()),
            self.code.join("\n")
        );
        let program = Program { folders: vec![(folder.into(), ".".into())], ..Program::default() };
        let outcome = run_program(
            Module::parse(text.into()).unwrap(),
            &program,
            &options(),
            Config::default(),
        );
        outcome.unwrap().results.unwrap().iter().map(|result| result.parse().unwrap()).collect()
    }
}

#[test]
fn a_file_is_written_read_back_and_renamed() {
    let (folder, mut steps) = (TempDir::new().unwrap(), Steps::default());
    let (_, old, inner, new) =
        (steps.text("hello"), steps.text("a"), steps.text("d"), steps.text("d/b"));
    steps.open("a", 1).peek("load32_u", 0).poke(16, 1000 | 5 << 32).call("fd_write", "4 16 1 8");
    steps
        .call("fd_seek", "4 -2 2 8")
        .poke(16, 32 | 8 << 32)
        .call("fd_read", "4 16 1 8")
        .peek("load", 32);
    steps.call("fd_close", "4").call("fd_close", "4");
    steps
        .call("path_create_directory", &format!("3 {inner}"))
        .call("path_rename", &format!("3 {old} 3 {new}"));
    steps
        .call("path_filestat_get", &format!("3 0 {new} 64"))
        .peek("load", 96)
        .open("a", 0)
        .open("d/b", 2);
    let tail = i64::from(u16::from_le_bytes(*b"lo"));
    assert_eq!(
        steps.run(folder.path()),
        [0, 4, 0, 0, 0, 0, 0, tail, 0, BADF, 0, 0, 0, 5, NOENT, NOTDIR]
    );
    assert_eq!(fs::read(folder.path().join("d/b")).unwrap(), b"hello");
}

#[test]
fn a_listing_continues_from_its_cookie() {
    let (folder, mut steps) = (TempDir::new().unwrap(), Steps::default());
    fs::write(folder.path().join("x"), "").unwrap();
    steps.call("fd_readdir", "3 64 30 0 0").peek("load32_u", 0);
    steps
        .call("fd_readdir", "3 64 99 2 0")
        .peek("load32_u", 0)
        .peek("load8_u", 84)
        .peek("load8_u", 88);
    assert_eq!(steps.run(folder.path()), [0, 30, 0, 25, 4, b'x'.into()]);
}

#[test]
fn no_path_leaves_the_folder() {
    let (outer, mut steps) = (TempDir::new().unwrap(), Steps::default());
    let (folder, private) = (outer.path().join("given"), outer.path().join("private"));
    fs::create_dir(&folder).unwrap();
    fs::write(&private, "kept").unwrap();
    std::os::unix::fs::symlink(&private, folder.join("absolute")).unwrap();
    let (outside, link) = (steps.text("../private"), steps.text("relative"));
    steps.call("path_symlink", &format!("{outside} 3 {link}"));
    for path in ["../private", "../new", private.to_str().unwrap(), "absolute", "relative"] {
        steps.open(path, 1);
    }
    steps.call("path_unlink_file", &format!("3 {outside}"));
    steps.call("path_rename", &format!("3 {link} 3 {outside}"));
    steps.call("path_filestat_get", &format!("3 1 {link} 64"));
    assert_eq!(steps.run(&folder), [&[0][..], &[PERM; 8]].concat());
    assert_eq!(fs::read(private).unwrap(), b"kept");
    assert_eq!(outer.path().read_dir().unwrap().count(), 2);
}

#[test]
fn addresses_outside_the_memory_are_errors() {
    let mut steps = Steps::default();
    steps.call("random_get", "65530 7").call("random_get", "-1 -1").call("fd_write", "1 65532 1 0");
    steps.poke(16, 65535 | 2 << 32).call("fd_write", "1 16 1 0").call("poll_oneoff", "0 0 -1 0");
    assert_eq!(steps.run(TempDir::new().unwrap().path()), [FAULT, FAULT, FAULT, 0, FAULT, FAULT]);
}

#[test]
fn a_poll_reports_only_the_clock_that_is_due() {
    let mut steps = Steps::default();
    steps.poke(64, 11).poke(88, 3_600_000_000_000).poke(112, 22).poke(136, 1_000_000);
    steps.call("poll_oneoff", "64 256 2 0").peek("load32_u", 0).peek("load", 256);
    assert_eq!(steps.run(TempDir::new().unwrap().path())[4..], [0, 1, 22]);
}
