// Package study holds the rules by which sites and real peers keep single rows to themselves, and all that
// they work out together besides training. docs/security.md states the rules.
//
// A site first sends an [Offer], which has only names. From all offers, [NewDraft] makes the job's columns.
// The [Leader] then asks questions, each [Site] answers with numbers, and the engine lets the leader see
// only their totals. Counts come first, so that no sum is asked for that would rest on too few rows.
package study
