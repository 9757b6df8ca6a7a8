//! Rewrites the folded form of the legacy `try`, which the `wast` crate cannot read, to the flat
//! form. Every token stays on its line.
//!
//! `(try T (do A) (catch $e B))` becomes `(nop try T A catch $e B end)`. The `nop` keeps the whole
//! a folded instruction, as it must be where it is an operand.

use std::borrow::Cow;

use wast::lexer::{Token, TokenKind};

/// A list that is open.
#[derive(Clone, Copy, PartialEq, Eq)]
enum List {
    Try {
        delegates: bool,
    },
    /// A part of a `try`, which loses its parentheses.
    Clause,
    Other,
}

pub fn unfold_legacy_try(source: &str) -> Cow<'_, str> {
    if !source.contains("(do") {
        return source.into();
    }
    // The parser reports what the lexer cannot read.
    let Ok(tokens) = super::lexer(source).iter(0).collect::<Result<Vec<Token>, _>>() else {
        return source.into();
    };
    let is_blank = |token: &&Token| {
        matches!(
            token.kind,
            TokenKind::Whitespace | TokenKind::LineComment | TokenKind::BlockComment
        )
    };
    let mut open = Vec::new();
    let mut flat = String::with_capacity(source.len());
    for (position, token) in tokens.iter().enumerate() {
        let text = token.src(source);
        flat += match token.kind {
            TokenKind::LParen => {
                let head = tokens[position + 1..].iter().find(|token| !is_blank(token));
                let (list, text) = match (head.map_or("", |head| head.src(source)), open.last_mut())
                {
                    ("try", _) => (List::Try { delegates: false }, "(nop "),
                    ("do" | "catch" | "catch_all", Some(List::Try { .. })) => (List::Clause, " "),
                    ("delegate", Some(List::Try { delegates })) => {
                        *delegates = true;
                        (List::Clause, " ")
                    }
                    _ => (List::Other, text),
                };
                open.push(list);
                text
            }
            TokenKind::RParen => match open.pop() {
                Some(List::Try { delegates: false }) => " end)",
                Some(List::Clause) => " ",
                _ => text,
            },
            TokenKind::Keyword if text == "do" && open.last() == Some(&List::Clause) => "",
            _ => text,
        };
    }
    flat.into()
}
