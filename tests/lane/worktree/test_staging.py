"""A small change is committed without the index. None of that may show."""


def test_the_next_task_sees_nothing_of_work_that_did_not_land(project):
    look = 'echo $(cat README) $(ls) $(git status --porcelain) >> "$SCRATCH/seen"'
    project.agent(f"{look}; echo $LANES_TASK_ID >> README; mkdir -p new/deep; touch new/deep/file")
    project.board(*({"id": name, "scope": ["elsewhere"]} for name in "abc"))
    project.lanes("run", "-j", 1, "--repairs", 0, code=2)
    assert project.lines("seen") == ["start README"] * 3


def test_filters_apply_as_the_attributes_are_now(project):
    project.git("config", "filter.upper.clean", "tr a-z A-Z")
    rule = "echo '*.txt filter=upper' > .gitattributes; rm a.txt"
    project.agent(f"if [ $LANES_TASK_ID = rule ]; then {rule}; else echo quiet > $LANES_TASK_ID.txt; fi")
    project.board({"id": "a"}, {"id": "rule", "blocked_by": ["a"]}, {"id": "b", "blocked_by": ["rule"]})
    project.lanes("run", "-j", 1)
    assert (project.git("show", "main~2:a.txt"), project.git("show", "main:b.txt")) == ("quiet", "QUIET")


def test_modes_and_names_that_sort_oddly_make_a_sound_tree(project):
    project.script("repo/tool", "true")
    project.commit({"tool": "true\n", "a/x": "", "a.b": "", "a0": ""})
    edits = (
        "one) mkdir a-b b; touch a-b/y a/w a.a b/z; echo x > a.b;; two) chmod -x tool;; three) chmod +x a0;;"
    )
    project.agent(f"case $LANES_TASK_ID in {edits} esac")
    project.board({"id": "one"}, {"id": "two"}, {"id": "three"})
    project.lanes("run", "-j", 1, "--check", 'test -z "$(git status --porcelain)"')
    listed = [line.split() for line in project.git("ls-tree", "-r", "main").splitlines()]
    names = ["README", "a-b/y", "a.a", "a.b", "a/w", "a/x", "a0", "b/z", "tool"]
    assert [(name, mode) for mode, _, _, name in listed] == [
        (n, "100755" if n == "a0" else "100644") for n in names
    ]
    project.git("fsck", "--strict")
