package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"laconic": func() { os.Exit(Main()) }})
}

// scriptCommands are the commands that scripts have besides testscript's own.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"exits": scriptExits,
	"json":  scriptJSON,
	"needs": scriptNeeds,

	"needs-python": scriptNeedsPython,
}

// TestScript runs testdata/script/*.txtar. In a script, $ROOT is the top of the repository.
func TestScript(t *testing.T) {
	testscript.Run(t, scriptParams(t, "testdata/script"))
}

func scriptParams(t *testing.T, dir string) testscript.Params {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	return testscript.Params{
		Dir:  dir,
		Cmds: scriptCommands,
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", root)
			env.Values["t"] = env.T()
			return nil
		},
	}
}

// scriptExits runs "exits CODE PROGRAM ARGS...".
func scriptExits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARGS...")
	}
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// scriptNeeds runs "needs PROGRAM...": without one of them the script is skipped, or fails in CI.
func scriptNeeds(ts *testscript.TestScript, _ bool, programs []string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			skipWithout(ts, program)
		}
	}
}

// scriptNeedsPython runs "needs-python MODULE...", which is needs for python3 with those modules.
func scriptNeedsPython(ts *testscript.TestScript, _ bool, modules []string) {
	const check = "import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))"
	if ts.Exec("python3", append([]string{"-c", check}, modules...)...) != nil {
		skipWithout(ts, "python3 with "+strings.Join(modules, ", "))
	}
}

func skipWithout(ts *testscript.TestScript, what string) {
	if os.Getenv("CI") != "" {
		ts.Fatalf("%s is not installed", what)
	}
	ts.Value("t").(testscript.T).Skip(what + " is not installed")
}

// scriptJSON runs "json KEY OP VALUE [TOLERANCE]" on the last standard output. KEY is a dotted
// path, and OP is ==, <, >, or ~ for equality within a relative tolerance (1e-6 unless given).
func scriptJSON(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) < 3 {
		ts.Fatalf("usage: json KEY ==|<|>|~ VALUE [TOLERANCE]")
	}
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[0], ".") {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[key]
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i < len(parent) {
				value, found = parent[i], true
			}
		}
		if !found {
			ts.Fatalf("no key %s", args[0])
		}
	}
	if compareJSON(ts, value, args[1], args[2], args[3:]) == negated {
		ts.Fatalf("%s is %v", args[0], value)
	}
}

func compareJSON(ts *testscript.TestScript, value any, op, text string, rest []string) bool {
	got, isNumber := value.(float64)
	if !isNumber {
		return op == "==" && (fmt.Sprint(value) == text || value == nil && text == "null")
	}
	want, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return false
	}
	switch op {
	case "<":
		return got < want
	case ">":
		return got > want
	case "~":
		tolerance := 1e-6
		if len(rest) > 0 {
			tolerance, err = strconv.ParseFloat(rest[0], 64)
			ts.Check(err)
		}
		return math.Abs(got-want) <= tolerance*math.Abs(want)
	}
	return op == "==" && got == want
}
