/*
 * An intrusive AVL tree ordered by a unique key.
 *
 * Each node also has a weight, and each subtree knows its heaviest, so "the first node that weighs
 * at least w" costs O(log n). With addresses as keys and sizes as weights, that is first fit.
 */
#ifndef BASE_TREE_H
#define BASE_TREE_H

#include "allocsim.h"

struct tree_node {
    struct tree_node *child[2];
    struct tree_node *parent;
    uint64_t key; /* may change in place while the order holds */
    uint64_t weight;
    uint64_t heaviest;
    int height;
};

/* A zeroed tree is empty. */
struct tree {
    struct tree_node *root;
};

#define TREE_FOR_EACH(node, tree) \
    for (struct tree_node * (node) = tree_first(tree); (node); (node) = tree_next(node))

void tree_insert(struct tree *tree, struct tree_node *node, uint64_t key, uint64_t weight);
void tree_remove(struct tree *tree, struct tree_node *node);
void tree_set_weight(struct tree_node *node, uint64_t weight);

/* All of these return NULL if there is no such node. */
struct tree_node *tree_first(const struct tree *tree);
struct tree_node *tree_last(const struct tree *tree);
struct tree_node *tree_next(const struct tree_node *node);
struct tree_node *tree_previous(const struct tree_node *node);
struct tree_node *tree_find(const struct tree *tree, uint64_t key);
struct tree_node *tree_at_or_below(const struct tree *tree, uint64_t key);
struct tree_node *tree_at_or_above(const struct tree *tree, uint64_t key);
struct tree_node *tree_first_weighing(const struct tree *tree, uint64_t weight);
struct tree_node *tree_last_weighing(const struct tree *tree, uint64_t weight);
struct tree_node *tree_next_weighing(const struct tree_node *node, uint64_t weight);

#endif
