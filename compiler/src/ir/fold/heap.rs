//! Folding of operations on objects whose allocation is in sight.

use super::Folded;
use crate::abi::object::{KIND_ARRAY, KIND_STRUCT, Shape};
use crate::collections::Run;
use crate::ir::{Access, Graph, Node, Op, Region, Type, TypeTest};

/// The longest array that is allocated element by element, and so can be taken apart.
const SMALL_ARRAY_LENGTH: i64 = 16;

impl Graph<'_> {
    pub(super) fn fold_heap_load(&mut self, access: Access, node: Node) -> Folded {
        let object = self[node.inputs[0]];
        if !matches!(object.op, Op::New | Op::NewArray) {
            return self
                .constant_field(node.inputs[0], &node, access)
                .map_or(Folded::Node(node), Folded::Value);
        }
        let known = if self.reads_length(object.imm, &node) {
            Some(match object.pool_run() {
                Some(elements) => self.integer(Type::I32, elements.len() as i64),
                None => self.resolve(object.inputs[0]),
            })
        } else if let Some(fields) = object.pool_run().filter(|_| access.is_immutable()) {
            self.field_index(object.imm, fields.len(), &node).and_then(|index| {
                let stored = self.resolve(self.pool[fields.at(index)]);
                self.reloaded(access, node.ty, stored)
            })
        } else {
            None
        };
        let mut checked = node;
        checked.op = Op::Load(access.trapping(false));
        known.map_or(Folded::Node(checked), Folded::Value)
    }

    /// Whether a load from an object of `shape` is `array.len`.
    pub fn reads_length(&self, shape: u32, load: &Node) -> bool {
        matches!(load.op, Op::Load(access) if access.region == Region::Field)
            && load.ty == Type::I32
            && matches!(self.module.shapes[shape as usize], Shape::Array { .. })
    }

    /// Which of the `count` inputs of a `New` of `shape` a load or store means.
    ///
    /// Code that a failing cast or bounds check makes unreachable may mean none of them.
    pub fn field_index(&self, shape: u32, count: usize, access_node: &Node) -> Option<usize> {
        let (Op::Load(access) | Op::Store(access)) = access_node.op else { return None };
        let (index, field) = match (&self.module.shapes[shape as usize], access.region) {
            (Shape::Struct { fields, .. }, Region::Field) => {
                let index =
                    fields.binary_search_by_key(&access_node.imm, |field| field.offset).ok()?;
                (index, fields[index])
            }
            (&Shape::Array { element }, Region::Element) => (
                usize::try_from(self[self.resolve(access_node.inputs[1])].integer()?).ok()?,
                element,
            ),
            _ => return None,
        };
        let ty = if access_node.ty == Type::Void {
            self[access_node.inputs[2]].ty
        } else {
            access_node.ty
        };
        let matches =
            field.bytes() == u32::from(access.bytes) && self.type_of_storage(field.ty) == ty;
        (matches && index < count).then_some(index)
    }

    pub(super) fn fold_type_test(&mut self, test: TypeTest, node: Node) -> Folded {
        let object = self[node.inputs[0]];
        let passes = match object.op {
            Op::Constant => Some(test.if_null == Some(true)),
            Op::MakeI31 => Some(false),
            Op::New | Op::NewArray => self.shape_passes(object.imm, test, node.imm),
            Op::FunctionRef if object.imm >= self.module.imported_functions => {
                self.shape_passes(self.module.functions[object.imm as usize].ty, test, node.imm)
            }
            _ => None,
        };
        passes.map_or(Folded::Node(node), |passes| self.folded_integer(Type::I32, passes.into()))
    }

    /// Whether an object of exactly `shape` passes `test` for `target`, if that is known yet.
    pub fn shape_passes(&self, shape: u32, test: TypeTest, target: u32) -> Option<bool> {
        let module = self.module;
        if shape >= module.tag_shape(0) {
            // Two imports may turn out to be the same tag.
            let both_imported = shape.max(target) < module.tag_shape(module.imported_tags);
            return (shape == target || !both_imported).then_some(shape == target);
        }
        Some(match module.shapes[shape as usize] {
            _ if !test.by_kind => module.ancestors(shape).any(|ancestor| ancestor == target),
            Shape::Struct { .. } => target == KIND_STRUCT,
            Shape::Array { .. } => target == KIND_ARRAY,
            Shape::Function => false,
        })
    }

    pub(super) fn fold_new_array(&mut self, node: Node) -> Folded {
        let [length, element, _] = node.inputs;
        match self[length].integer() {
            Some(length @ 0..=SMALL_ARRAY_LENGTH) => {
                let elements =
                    Run::append(&mut self.pool, std::iter::repeat_n(element, length as usize));
                Folded::Node(Node::pooled(Op::New, Type::Ref, elements).with_imm(node.imm))
            }
            _ => Folded::Node(node),
        }
    }
}
