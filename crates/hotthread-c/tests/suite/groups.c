// ThreadGroup.

#include "support.h"

static bool is_parent(const ht_group *group, const ht_group *other) {
    bool result;
    OK(ht_group_parent_of(group, other, &result));
    return result;
}

static void groups_form_a_tree(void) {
    ht_group *root, *outer, *inner, *other;
    char *name;
    size_t count;
    int32_t priority;
    OK(ht_group_root(&root));
    OK(ht_group_parent(root, &other));
    CHECK(!other);
    OK(ht_group_new(NULL, "outer", &outer));
    OK(ht_group_new(outer, "inner", &inner));
    CHECK(is_parent(root, inner) && is_parent(inner, inner));
    CHECK(!is_parent(inner, outer) && !is_parent(inner, NULL));

    OK(ht_group_parent(outer, &other));
    OK(ht_group_name(other, &name));
    CHECK(consume_equal(name, "main"));
    ht_group_release(other);

    OK(ht_group_active_group_count(outer, &count));
    CHECK(count == 1);
    OK(ht_group_groups(outer, &other, 1, &count));
    OK(ht_group_name(other, &name));
    CHECK(count == 1 && consume_equal(name, "inner"));
    ht_group_release(other);

    OK(ht_group_set_max_priority(outer, 3));
    OK(ht_group_set_max_priority(outer, 11));
    OK(ht_group_max_priority(inner, &priority));
    CHECK(priority == 3);
    ht_group_release(root);
    ht_group_release(outer);
    ht_group_release(inner);
}

static void a_group_lists_interrupts_and_joins_its_threads(void) {
    ht_group *group;
    ht_thread *threads[3], *listed[3] = {0};
    size_t count;
    OK(ht_group_new(NULL, "sleepers", &group));
    for (int i = 0; i < 3; i++) {
        threads[i] = spawn_with((ht_thread_options){.group = group}, sleep_until_interrupted, NULL);
    }
    OK(ht_group_threads(group, NULL, 0, &count));
    CHECK(count == 0);
    OK(ht_group_threads(group, listed, 2, &count));
    CHECK(count == 2 && !listed[2]);
    for (int i = 0; i < 2; i++) CHECK(id_of(listed[i]) == id_of(threads[i]));

    EXPECT(HT_ILLEGAL_ARGUMENT, ht_group_join(group, -1));
    OK(ht_group_join(group, 1));
    OK(ht_group_active_count(group, &count));
    CHECK(count == 3);
    OK(ht_group_interrupt(group));
    OK(ht_group_join(group, 0));
    for (int i = 0; i < 3; i++) {
        EXPECT(HT_TERMINATED, state_of(threads[i]));
        ht_thread_release(threads[i]);
        ht_thread_release(listed[i]);
    }
    ht_group_release(group);
}

void test_groups(void) {
    RUN(groups_form_a_tree);
    RUN(a_group_lists_interrupts_and_joins_its_threads);
}
