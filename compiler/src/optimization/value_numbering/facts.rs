//! What the branches, checks and accesses that dominate a block have shown to be true.

use hashbrown::HashTable;
use zonetop_layer::Arena;

use crate::collections::{Entity, Table, hash_words};
use crate::ir::analysis::Dominators;
use crate::ir::{Access, Binary, Block, Graph, Node, Op, Type, Value};
use crate::x64::Condition::{self, *};

/// A question in a form that its negation and its mirror image share.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Question {
    /// `Equal`, `Less` or `Below`.
    Compare(Condition, Value, Value),
    IsZero(Value),
    /// Any type test of this object.
    TypeOf(Value),
}

/// The latest condition that asked a question.
#[derive(Clone, Copy)]
struct Fact {
    question: Question,
    condition: Value,
    /// The blocks under which the answer is no, and yes.
    answered_in: [Block; 2],
}

pub struct Facts<'a, 'z> {
    dominators: &'a Dominators<'z>,
    facts: HashTable<Fact, &'z Arena>,
    /// A block in which each reference has been accessed, which would have faulted on null.
    accessed_in: Table<'z, Value, Block>,
}

impl<'a, 'z> Facts<'a, 'z> {
    pub fn new(graph: &Graph<'_>, dominators: &'a Dominators<'z>, zone: &'z Arena) -> Self {
        Self {
            dominators,
            facts: HashTable::with_capacity_in(graph.blocks.len() / 2, zone),
            accessed_in: Table::with_capacity(0, zone),
        }
    }

    /// Tells whether a load or store is to an object already known not to be null.
    #[inline]
    pub fn note_access(&mut self, block: Block, node: &Node, access: Access) -> bool {
        if !access.is_on_heap() {
            return false;
        }
        let object = node.inputs[0];
        if self.was_accessed(object, block) {
            return true;
        }
        if self.accessed_in.len() <= object.index() {
            self.accessed_in.items_mut().resize(object.index() + 1, Block::NONE);
        }
        self.accessed_in[object] = block;
        false
    }

    /// The value of `condition` at this point in `block`, if it is known. If not, it is recorded
    /// as the condition of a check there, or else of the block's branch.
    pub fn decide(
        &mut self,
        graph: &Graph<'_>,
        block: Block,
        condition: Value,
        is_check: bool,
    ) -> Option<bool> {
        if let Some(constant) = graph[condition].integer() {
            return Some(constant != 0);
        }
        let (question, is_negated, condition) = ask(graph, condition);
        if let Some(answer) = self.answer(graph, block, question, condition) {
            return Some(answer != is_negated);
        }
        let mut answered_in = match graph.successors(block) {
            &[if_true, if_false] if !is_check => [if_false, if_true],
            _ => [Block::NONE, block],
        };
        if is_negated {
            answered_in.reverse();
        }
        let fact = Fact { question, condition, answered_in };
        match self.facts.find_mut(hash(question), |known| known.question == question) {
            Some(known) => *known = fact,
            None => {
                _ = self.facts.insert_unique(hash(question), fact, |known| hash(known.question))
            }
        }
        None
    }

    fn answer(
        &self,
        graph: &Graph<'_>,
        block: Block,
        question: Question,
        condition: Value,
    ) -> Option<bool> {
        let known = self.recall(block, question);
        match question {
            Question::IsZero(value) if self.was_accessed(value, block) => Some(false),
            Question::TypeOf(_) => {
                let (fact, passed) = known?;
                let is_settled = fact.condition == condition
                    || (passed && implies(graph, fact.condition, condition));
                is_settled.then_some(passed)
            }
            Question::Compare(Below, index, length) if known.is_none() => {
                let (fact, is_less) = self.recall(block, Question::Compare(Less, index, length))?;
                let is_natural = || {
                    graph[index].integer().map_or_else(
                        || self.counts_up_from_zero(graph, index, fact.answered_in[1]),
                        |index| index >= 0,
                    )
                };
                (is_less && is_natural()).then_some(true)
            }
            _ => known.map(|(_, answer)| answer),
        }
    }

    fn recall(&self, block: Block, question: Question) -> Option<(&Fact, bool)> {
        let fact = self.facts.find(hash(question), |known| known.question == question)?;
        let answer = fact.answered_in.iter().position(|&place| self.covers(place, block))?;
        Some((fact, answer == 1))
    }

    /// Whether `index` is a loop's counter that is never negative. Under `guarded` it is less than
    /// something, so adding one there cannot overflow.
    fn counts_up_from_zero(&self, graph: &Graph<'_>, index: Value, guarded: Block) -> bool {
        let (Op::Phi, &[start, next]) = (graph[index].op, graph.inputs(index)) else {
            return false;
        };
        let steps_by_one =
            graph.with_constant(Binary::Add, graph.resolve(next)) == Some((index, 1));
        let &[header] = graph.predecessors(guarded) else { return false };
        graph[start].integer().is_some_and(|start| start >= 0)
            && steps_by_one
            && header < guarded
            && matches!(graph.predecessors(header), &[_, latch] if latch >= header && self.covers(guarded, latch))
            && graph.phis(header).contains(&index)
    }

    fn was_accessed(&self, object: Value, block: Block) -> bool {
        self.accessed_in.items().get(object.index()).is_some_and(|&place| self.covers(place, block))
    }

    fn covers(&self, place: Block, block: Block) -> bool {
        place != Block::NONE && self.dominators.dominates(place, block)
    }
}

/// The question behind `condition`, whether the condition is its negation, and the node that asks.
fn ask(graph: &Graph<'_>, condition: Value) -> (Question, bool, Value) {
    let Node { op, inputs: [a, b, _], .. } = graph[condition];
    let (question, is_negated) = match op {
        Op::TypeTest(_) => (Question::TypeOf(a), false),
        Op::Compare(Equal)
            if matches!(graph[a].op, Op::TypeTest(_)) && graph[b].integer() == Some(0) =>
        {
            return (Question::TypeOf(graph[a].inputs[0]), true, a);
        }
        Op::Compare(test @ (Equal | NotEqual)) if graph[b].integer() == Some(0) => {
            (Question::IsZero(a), test == NotEqual)
        }
        Op::Compare(test @ (Equal | NotEqual)) => {
            (Question::Compare(Equal, a.min(b), a.max(b)), test == NotEqual)
        }
        Op::Compare(test @ (Less | Below)) => (Question::Compare(test, a, b), false),
        Op::Compare(test @ (Greater | Above)) => (Question::Compare(test.swapped(), b, a), false),
        Op::Compare(test @ (GreaterOrEqual | AboveOrEqual)) => {
            (Question::Compare(test.negated(), a, b), true)
        }
        Op::Compare(test) => (Question::Compare(test.negated().swapped(), b, a), true),
        _ => (Question::IsZero(condition), true),
    };
    (question, is_negated, condition)
}

/// Whether an object that passes the type test `passed` must pass `asked`.
fn implies(graph: &Graph<'_>, passed: Value, asked: Value) -> bool {
    let (Op::TypeTest(first), Op::TypeTest(second)) = (graph[passed].op, graph[asked].op) else {
        return false;
    };
    let null_is_covered = first.if_null != Some(true) || second.if_null != Some(false);
    let is_object = graph[graph[passed].inputs[0]].ty == Type::Ref;
    null_is_covered
        && is_object
        && !first.by_kind
        && graph.shape_passes(graph[passed].imm, second, graph[asked].imm) == Some(true)
}

fn hash(question: Question) -> u64 {
    hash_words(match question {
        Question::Compare(condition, a, b) => [a.0 ^ (condition as u32) << 28, b.0],
        Question::IsZero(value) => [value.0, 0],
        Question::TypeOf(object) => [object.0, 1],
    })
}
