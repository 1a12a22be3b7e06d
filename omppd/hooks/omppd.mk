# Wraps CC and CXX with omppd, in this make and in those that it starts. Include it behind the lines that set them:
#
#     include $(shell omppd makefile)
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags
#
# CC may be several words, such as `env LANG=C ccache gcc -std=c11`. omppd runs what stands before the compiler outside
# itself.
ifndef omppd_included
# A make that another has started reads this file from MAKEFILES, ahead of its own, which may include it again.
omppd_included := $(if $(filter-out $(value MAKEFILES),$(MAKEFILE_LIST)),yes)
ifdef omppd_included
export MAKEFILES := $(filter-out %omppd.mk,$(value MAKEFILES)) $(abspath $(lastword $(MAKEFILE_LIST)))
else
MAKEFILE_LIST := $(filter-out %omppd.mk,$(MAKEFILE_LIST))
endif
omppd_outer_program ?= omppd
omppd_outer_flags ?=
omppd_outer_prefix ?=
ifeq ($(origin omppd_given_program),undefined)
omppd_given_program := $(omppd_outer_program)
omppd_given_flags := $(omppd_outer_flags)
omppd_given_prefix := $(omppd_outer_prefix)
endif
ifdef omppd_included
OMPPD ?= $(omppd_given_program)
endif
omppd_self = $(or $(OMPPD),$(omppd_given_program))
export omppd_outer_program = $(foreach word,$(omppd_self),$(if $(findstring /,$(word)),$(abspath $(word)),$(word)))
omppd_given_targets = $(if $(omppd_targets),,$(filter --omppd-targets=%,$(omppd_given_flags)))
omppd_given_others = $(if $(OMPPD_FLAGS),,$(filter-out --omppd-targets=%,$(omppd_given_flags)))
export omppd_outer_flags = $(strip $(omppd_given_targets) $(omppd_flags) $(omppd_given_others))
export omppd_outer_prefix = $(omppd_self) wrap $(omppd_outer_flags)

# These are expanded at each use, so what they refer to may be set later in the Makefile, or for one target.
omppd_space := $(subst ,, )
omppd_comma := ,
omppd_hash := \#
omppd_targets = $(subst $(omppd_space),$(omppd_comma),$(strip $(subst $(omppd_comma), ,$(OMPPD_TARGETS))))
omppd_flags = $(addprefix --omppd-targets=,$(omppd_targets)) $(OMPPD_FLAGS)
# Where a Makefile needs one word, a script stands in for the wrapped compiler. Its path is FOLDER/omppd-wraps/COMPILER.
omppd_mark := /omppd-wraps/
omppd_script_key = omppd_script_$(subst $(omppd_space),^,$(omppd_outer_prefix) $(strip $1))
omppd_write_script = $(if $1,$(shell $(omppd_self) makefile --stand-in -- $(omppd_outer_flags) $1))
omppd_script = $(if $(filter undefined,$(origin $(omppd_script_key))),$(eval \
  $$(omppd_script_key) := $$(omppd_write_script)))$(value $(omppd_script_key))
omppd_first_as_script = $(if $(filter-out -%,$(omppd_rest)),,$(call omppd_script,$(firstword $1)))
omppd_as_script = $(if $(omppd_first_as_script),$(omppd_first_as_script)$(if $(omppd_rest), $(omppd_rest)))
omppd_anew = $(or $(and $(omppd_needs_one_word),$(omppd_as_script)),$(omppd_outer_prefix) $1)
omppd_starts_with_wrap = $(and $(filter omppd,$(notdir $(firstword $1))),$(filter wrap,$(word 2,$1)))
omppd_is_wrapped = $(or $(findstring $(omppd_mark),$1),$(omppd_starts_with_wrap))
omppd_around = $(if $(omppd_is_wrapped),$1 $(omppd_flags),$(omppd_anew))
# What is make's or the shell's stays in front, as in `@gcc`, `@echo CC $@; gcc` and `cd obj && gcc`.
omppd_rest = $(wordlist 2,$(words $1),$1)
omppd_last_command = $(if $(filter %; &&,$1),$(firstword $1) $(call $0,$(omppd_rest)),$(omppd_around))
omppd_preludes := cd echo printf set mkdir rm
omppd_loudly = $(if $(filter $(omppd_preludes),$(firstword $1)),$(call omppd_last_command,$1),$(omppd_around))
omppd_quietly = @$(call omppd_loudly,$(patsubst @%,%,$(firstword $1)) $(omppd_rest))
omppd_was_used :=
omppd_note_use = $(if $(omppd_was_used),,$(eval omppd_was_used := yes))
omppd_wrap = $(omppd_note_use)$(if $(filter @%,$(firstword $1)),$(omppd_quietly),$(omppd_loudly))

# A `define` keeps every character, where an assignment would end at a `#`.
define omppd_newline


endef
omppd_text = $(if $(filter simple,$(flavor $1)),$(subst $$,$$$$,$($1)),$(value $1))
# A rule that prints every variable expands this with no name.
omppd_define = $(if $1,$(eval $3 define $1$(omppd_newline)$2$(omppd_newline)endef))
# Only a value that no later line could change gets `override`, which would make `CC += -O1` do nothing.
omppd_override = $(if $(filter command override,$(origin $1)),override)
omppd_keep_plain = $(call omppd_define,omppd_plain_$1,$(omppd_text),)
omppd_take = $(omppd_keep_plain)$(call omppd_define,$1,$$(call omppd_wrap,$$(or $$(omppd_plain_$1),$2)),$(omppd_override))
omppd_shows_wrapping = $(or $(findstring $(omppd_self) wrap,$($1)),$(findstring $(omppd_mark),$($1)))
omppd_is_bare = $(if $(or $(findstring omppd_wrap,$(value $1)),$(omppd_shows_wrapping)),,yes)

# A make that was started by another may inherit a compiler that is wrapped already.
omppd_given_script = $(filter %$(omppd_mark),$(subst $(omppd_mark),$(omppd_mark) ,$(value $1)))
omppd_given_words = $(and $(omppd_given_prefix),$(findstring $(omppd_given_prefix) ,$(value $1)))
omppd_given_wrapping = $(or $(omppd_given_words),$(omppd_given_script))
omppd_inherits = $(and $(filter environment command,$(origin $1)),$(omppd_given_wrapping))
omppd_unwrap = $(if $(omppd_inherits),$(call omppd_define,$1,$(subst $(omppd_given_wrapping),,$(value $1)),$(omppd_override)))

# The word that says which program a command runs: `gcc` in `@cd obj && LANG=C ccache gcc -O2`.
omppd_is_prefix = $(or $(findstring =,$1),$(filter env nice time ccache sccache distcc icecc,$(notdir $1)))
omppd_after = $(if $(filter %; &&,$1),$(call $0,$(omppd_rest)),$1)
omppd_first = $(if $(call omppd_is_prefix,$(firstword $1)),$(call $0,$(omppd_rest)),$(firstword $1))
omppd_last = $(if $(filter $(omppd_preludes),$(firstword $1)),$(call omppd_after,$1),$1)
omppd_program = $(filter-out -%,$(call omppd_first,$(call omppd_last,$(patsubst @%,%,$1))))

# A variable with just the compiler in it may be a name, as in `build/$(COMPILER)`, unless some command starts with it.
omppd_tab := $(subst ,,	)
omppd_open := (
omppd_close := )
omppd_in_parentheses = $(subst {,$(omppd_open),$(subst },$(omppd_close),$1))
omppd_separate = $(subst $(omppd_tab), ; ,$(subst &&,;,$(subst = , ; ,$(subst $(omppd_close)$$,$(omppd_close); $$,$1))))
# A make that has read only this file so far most likely reads its usual Makefile next.
omppd_makefiles = $(wildcard $(or $(filter-out %omppd.mk,$(MAKEFILE_LIST)),GNUmakefile makefile Makefile))
omppd_read = $(call omppd_in_parentheses,$(shell cat $(omppd_makefiles) /dev/null))
omppd_commands = $(strip $(subst @, ,$(subst ;,; ,$(call omppd_separate,$(omppd_read)))))
omppd_feeds_compiler = $(filter CC=$$($1) CXX=$$($1),$(subst $(omppd_space);$(omppd_space),=,$(filter-out : ?,$2)))
omppd_starts_command = $(and $(findstring ; $$($1) ,$2),$(if $(omppd_feeds_compiler),,yes))
omppd_of_mpi := OMPI_CC OMPI_CXX MPICH_CC MPICH_CXX
omppd_is_run = $(or $(filter -%,$($1)),$(filter $(omppd_of_mpi),$1),$(call omppd_starts_command,$1,$(omppd_commands)))

# `COMPILE := $(CC) -c` has the plain compiler if CC was not wrapped on that line.
omppd_is_fixed = $(and $(filter simple,$(flavor $1)),$(filter file override,$(origin $1)))
omppd_runs_compiler = $(and $(filter $2,$(patsubst @%,%,$($1))),$(filter $2,$(call omppd_program,$($1))))
omppd_is_copy = $(and $(omppd_is_fixed),$(omppd_runs_compiler),$(omppd_is_bare),$(omppd_is_run))
omppd_take_copies = $(foreach omppd_name,$(filter-out omppd_%,$(.VARIABLES)),\
  $(if $(call omppd_is_copy,$(omppd_name),$1),$(call omppd_take,$(omppd_name),)))
omppd_compilers = $(call omppd_program,$(or $(omppd_plain_CC),cc)) $(call omppd_program,$(or $(omppd_plain_CXX),c++))

# In `$(FLAGS_$(CC))` and `build/$(CC)` the compiler is a name, so such variables are given the plain one.
omppd_named := CC CXX
omppd_references = $(foreach omppd_each,$(omppd_named),$$($(omppd_each)) $${$(omppd_each)})
omppd_in_lookup = _$1 $1_ $$$(omppd_open)$1 $${$1
omppd_in_file_name = $1/ $1. $1- .$1
# In a form, ^ stands for a space.
omppd_in_function = (dir^$1 {dir^$1 dirname^$1 basename^$1 firstword^$1 _$$(strip^$1 (shell^echo^$1
omppd_searches = $(subst findstring , findstring^,$(subst $(omppd_comma),$(omppd_comma) ,$(value $(omppd_name))))
omppd_in_search = $(foreach omppd_start,$(filter findstring^%,$(omppd_searches)),$(omppd_start)$1 $(omppd_start)^$1)
# These may also spell a command, as `$(BIN)/$(CC)` does.
omppd_behind_prefix = /$1 -$1
omppd_without_folder = notdir^$1
omppd_each_form = $(foreach omppd_each,$(omppd_references),$(foreach omppd_kind,$1,$(call $(omppd_kind),$(omppd_each))))
omppd_forms := $(call omppd_each_form,omppd_in_lookup omppd_in_file_name omppd_behind_prefix)
omppd_forms_in = $(strip $(foreach omppd_form,$2,$(findstring $(subst ^, ,$(omppd_form)),$1)))
omppd_unwrapped = $$(omppd_plain_$(omppd_named))
omppd_made_plain = $(subst $$($(omppd_named)),$(omppd_unwrapped),$(subst $${$(omppd_named)},$(omppd_unwrapped),$1))
omppd_first_form = $(subst ^, ,$(firstword $1))
omppd_replace_first = $(subst $(omppd_first_form),$(call omppd_made_plain,$(omppd_first_form)),$2)
omppd_replace = $(if $1,$(call $0,$(omppd_rest),$(omppd_replace_first)),$2)
omppd_name_forms = $(call omppd_each_form,omppd_in_lookup omppd_in_file_name omppd_in_function omppd_in_search)
omppd_command_forms = $(call omppd_each_form,omppd_behind_prefix omppd_without_folder)
omppd_may_run = $(or $(filter -$$% @-$$%,$(value $1)),$(call omppd_starts_command,$1,$(omppd_commands)))
omppd_forms_for = $(omppd_name_forms) $(if $(omppd_may_run),,$(omppd_command_forms))
omppd_rename = $(call omppd_define,$1,$(call omppd_replace,$(omppd_forms_for),$(value $1)),$(omppd_override))
omppd_is_late = $(and $(filter recursive,$(flavor $1)),$(filter file override,$(origin $1)))
omppd_has_name = $(and $(call omppd_forms_in,$(value $1),$(omppd_references)),$(omppd_is_late),\
  $(call omppd_forms_in,$(value $1),$(omppd_name_forms) $(omppd_command_forms)))
omppd_variables = $(filter-out omppd_% CC CXX GPATH,$(.VARIABLES))
# After `LD = $(CC)`, `$(FLAGS_$(LD))` has such a name too.
omppd_unstripped = $(subst $(omppd_close)$(omppd_close),$(omppd_close),$(subst $$$(omppd_open)strip ,,$(value $1)))
omppd_is_reference = $(and $(filter 1,$(words $1)),$(filter $(omppd_references),$1))
omppd_is_alias = $(and $(call omppd_is_reference,$(omppd_unstripped)),$(omppd_is_late))
omppd_alias_text = $(subst CXX,omppd_plain_CXX,$(subst CC,omppd_plain_CC,$(value $1)))
omppd_note_alias = $(if $(omppd_is_alias),$(call omppd_define,omppd_plain_$1,$(omppd_alias_text),))
omppd_keep_names = $(foreach omppd_name,$(omppd_variables),$(call omppd_note_alias,$(omppd_name)))\
  $(foreach omppd_named,$(patsubst omppd_plain_%,%,$(filter omppd_plain_%,$(.VARIABLES))),\
  $(foreach omppd_name,$(omppd_variables) omppd_plain_CXX,\
  $(if $(call omppd_has_name,$(omppd_name)),$(call omppd_rename,$(omppd_name)))))
# A recipe cannot be rewritten, and there the lookup would give nothing without a word.
omppd_messages = /^$(omppd_tab)@*echo [^;&|>`]*$$/d
omppd_recipe_lines = /^$(omppd_tab)/{/^[^$$]*=/!p;d;}; s/^[^=$(omppd_hash)]*:[^=]*;//p
omppd_recipes = $(shell sed -n '$(omppd_messages); $(omppd_recipe_lines)' $(omppd_makefiles) /dev/null)
omppd_lookups = _$1$(omppd_close) _$1} _$$(notdir^$1)$(omppd_close) $$$(omppd_open)$1 $${$1
omppd_lookup_in_recipe = a recipe names a variable after the compiler, which omppd wraps; move that into a variable
omppd_recipe_looks_up = $(call omppd_forms_in,$(omppd_recipes),$(call omppd_each_form,omppd_lookups))
# A Makefile that did not ask for omppd must not break by it, as it would at `mkdir build/$(CC)`.
omppd_compared = [^$1^= "$1"^= "$1"^!= case^$1 case^"$1"
omppd_recipe_forms = $(omppd_forms) $(call omppd_each_form,omppd_compared)
omppd_recipe_names = $(call omppd_forms_in,$(patsubst -%,%,$(omppd_recipes:@%=%)),$(omppd_recipe_forms))
omppd_name_in_recipe = a recipe tests CC or CXX, or has it inside a name; move that name into a variable
omppd_left_alone = omppd does not wrap the compilers in $(CURDIR), where $(omppd_name_in_recipe)
# As in `$(MAKE) CC=$(CC)`, `"$(CC)" -c` and `nvcc -ccbin $(CXX)`. The script does the same as the words, so a false
# alarm is harmless.
omppd_as_argument = =$1 \"$1 "$1" @'$1' -ccbin^$1 which^$1 command^-v^$1
omppd_as_first_word = firstword^$1
omppd_find_arguments = $(call omppd_forms_in,$(subst $(omppd_tab),@,$(omppd_lines)),\
  $(call omppd_each_form,omppd_as_argument))$(call omppd_forms_in,$(omppd_recipes),$(call omppd_each_form,omppd_as_first_word))

# A line such as `ifeq ($(CC),gcc)` must see the plain compiler, so in such a Makefile the wrapping waits for its end.
# So must `ID := $(firstword $(CC))`, and the same with a copy such as `COMPILER = $(CC)`.
omppd_sed = $(if $1,$(shell sed -En $1 $(omppd_makefiles) /dev/null))
omppd_opening := \$$[$(omppd_open){]
omppd_closing := [$(omppd_close)}]
omppd_copy_line = ^ *(export +)?(\w+) *[:?]*= *$(omppd_opening)$1$(omppd_closing) *($(omppd_hash).*)?$$
omppd_copy_names = $(subst $(omppd_space),|,$(strip $1 $(call omppd_sed,'s/$(omppd_copy_line)/\2/p')))
omppd_text_function := (pat)?subst|strip|findstring|filter(-out)?|(first|last)?word|(not)?dir|shell +(echo|basename)
omppd_testing = ^[^$(omppd_tab)$(omppd_hash)]*(ifn?eq|$(omppd_opening)($(omppd_text_function)) )
omppd_test_lines = $(call omppd_sed,'/$(omppd_testing).*$(omppd_opening)($(omppd_copy_names))$(omppd_closing)/=')
omppd_lines := $(omppd_read)
omppd_needs_one_word := $(omppd_find_arguments)
omppd_squeezed = $(subst ",$(omppd_open),$(subst ',$(omppd_open),$(subst $(omppd_space),,$(omppd_lines))))
omppd_is_tested = $(or $(findstring (origin$1),$(omppd_squeezed)),$(omppd_test_lines))
omppd_waits := $(call omppd_is_tested,CC)$(call omppd_is_tested,CXX)$(call omppd_forms_in,$(omppd_lines),$(omppd_forms))
# A template for `$(eval)` cannot wait if a recipe in it has `$(CC)` and not `$$(CC)`. So `$(call)` gets the wrapping.
omppd_rule_line := /^[^$(omppd_tab)$(omppd_hash)="@]*:/
omppd_early_line = /[^$$]\$$[({]$1[)}]/
omppd_template_lines = /^define /,/^endef/{/:=/d; $(omppd_rule_line),/^endef/{$(omppd_early_line)p;};}
omppd_has_template = $(and $(findstring $$$(omppd_open)eval ,$(omppd_lines)),\
  $(shell sed -n '$(omppd_template_lines)' $(omppd_makefiles) /dev/null))
omppd_is_reading := yes
omppd_outside_call = $(and $(omppd_is_reading),$(filter undefined,$(origin 0)))
omppd_by_place = $$(if $$(omppd_outside_call),$$(omppd_plain_$1),$$(call omppd_wrap,$$(omppd_plain_$1)))
omppd_keeps_origin = $(and $(filter default undefined,$(origin $1)),$(findstring (origin$1),$(omppd_squeezed)))
omppd_take_for_calls = $(if $(and $(omppd_included),$(value $1),$(omppd_has_template),$(if $(omppd_keeps_origin),,yes)),\
  $(call omppd_define,$1,$(omppd_by_place),$(omppd_override)))
omppd_too_early = a template in $(CURDIR) expands $1 before omppd can wrap it; write $$$$($1) there
omppd_warn_if_early = $(if $(or $(omppd_was_used),$(omppd_inherits)),,\
  $(if $(omppd_has_template),$(warning $(omppd_too_early))))
# An inherited wrapping stays otherwise, since `$(eval)` may put the compiler into a recipe before the end.
ifneq ($(omppd_included)$(omppd_waits),)
$(call omppd_unwrap,CC)
$(call omppd_unwrap,CXX)
endif
ifeq ($(omppd_included)$(omppd_waits),yes)
$(call omppd_take,CC,cc)
$(call omppd_take,CXX,c++)
else
$(call omppd_keep_plain,CC)
$(call omppd_keep_plain,CXX)
$(call omppd_take_for_calls,CC)
$(call omppd_take_for_calls,CXX)
endif
omppd_tested_late = a Makefile in $(CURDIR) tests $1, but inherited it with omppd's wrapping
omppd_read_again = $(eval omppd_lines := $$(omppd_read))$(eval omppd_needs_one_word := $$(omppd_find_arguments))
omppd_warn_if_late = $(and $(omppd_inherits),$(omppd_is_tested),$(warning $(omppd_tested_late)))
omppd_take_if_bare = $(omppd_warn_if_late)$(omppd_unwrap)$(if $(omppd_is_bare),$(omppd_take))
omppd_take_again = $(call omppd_take_if_bare,CC,cc) $(call omppd_take_if_bare,CXX,c++)
# The copies that are left have the compiler inside a word, as `RUN := "$(CC)"` and `MPICC := OMPI_CC=$(CC) mpicc` do.
omppd_fixing_line = ^ *(export +)?(\w+) *::?=.*$(omppd_opening)(CC|CXX)$(omppd_closing).*
omppd_holds_compiler = $(call omppd_forms_in,$(subst ", ,$($1)) ,$(addsuffix ^,$(omppd_compilers)))
omppd_is_missed = $(and $(omppd_is_fixed),$(omppd_is_bare),$(omppd_holds_compiler),$(call omppd_starts_command,$1,$(omppd_commands)))
omppd_warn_if_missed = $(if $(omppd_is_missed),$(warning $1 has a copy of the plain compiler, which bypasses omppd; set it with =))
omppd_warn_of_copies = $(foreach omppd_name,$(sort $(call omppd_sed,'s/$(omppd_fixing_line)/\2/p')),\
  $(call omppd_warn_if_missed,$(omppd_name)))
omppd_take_all = $(call omppd_take_copies,$(omppd_compilers) $(omppd_take_again) $(omppd_compilers)) $(omppd_warn_of_copies)\
  $(omppd_keep_names) $(if $(omppd_recipe_looks_up),$(error $(omppd_lookup_in_recipe)))\
  $(if $(omppd_recipe_names),$(warning omppd wraps the compilers, but $(omppd_name_in_recipe)))
omppd_give_up = $(warning $(omppd_left_alone))$(eval omppd_check :=)
omppd_may_take = $(or $(omppd_included),$(if $(omppd_recipe_names),,yes))
omppd_finish = $(strip $(eval omppd_is_reading :=) $(omppd_read_again)\
  $(call omppd_warn_if_early,CC) $(call omppd_warn_if_early,CXX)\
  $(if $(omppd_may_take),$(omppd_take_all),$(omppd_give_up)) $(eval unexport $(omppd_private)))
# These have done their work then, and would do it again in a rule that prints every variable.
omppd_spent := omppd_finish omppd_read_again omppd_take_all omppd_keep_names omppd_give_up omppd_warn_of_copies
# make expands GPATH once it has read every Makefile, and so after any line that sets a compiler again.
GPATH += $(omppd_finish)$(strip $(foreach omppd_name,$(omppd_spent),$(eval $(omppd_name) :=)))

# A target's own value replaces those. Only an exported variable is expanded for every recipe, and so can notice that.
omppd_has_openmp = $(filter -fopenmp -fopenmp=% -fopenacc,$($1) $($2) $(CPPFLAGS))
omppd_bypass = $@ sets $1 for itself, which bypasses omppd; write $1 = $$(call omppd_wrap,$($1))
omppd_check = $(and $@,$(omppd_is_bare),$(omppd_has_openmp),$(error $(omppd_bypass)))
export omppd_checked = $(call omppd_check,CC,CFLAGS)$(call omppd_check,CXX,CXXFLAGS)
# A bare `export` would expand all the others for each recipe, and hand them to the makes below.
omppd_private = $(filter-out omppd_outer_% omppd_checked,$(filter omppd_%,$(.VARIABLES)))
unexport $(omppd_private)
endif
