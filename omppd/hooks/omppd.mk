# Runs the compilers through omppd, in this make and in those that it starts:
#
#     include $(shell omppd makefile)
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags
#
# Makefiles test CC and build names from it, so `CC = gcc` stays as it is. Recipes find a stand-in for gcc on PATH, which
# runs `omppd wrap`. Only a compiler that a variable gives by its path is replaced, by a stand-in of the same name.
ifndef omppd_included
omppd_included := yes
omppd_space := $(subst ,, )
omppd_comma := ,
define omppd_newline


endef

omppd_if_set = $(if $(filter undefined,$(origin $1)),,$($1))
omppd_quoted = '$(subst ','\'',$1)'
omppd_are_equal = $(and $(findstring $1,$2),$(findstring $2,$1))

# A make that this one starts reads this file from MAKEFILES, ahead of its own, and inherits the settings.
omppd_file := $(abspath $(lastword $(MAKEFILE_LIST)))
omppd_given_program := $(or $(call omppd_if_set,omppd_outer_program),$(shell command -v omppd),omppd)
omppd_given_flags := $(call omppd_if_set,omppd_outer_flags)
export omppd_outer_project := $(or $(call omppd_if_set,omppd_outer_project),$(CURDIR))

# Makefiles use these names for their own ends too. So they are set last, and only those that nobody else has set.
omppd_borrowed := MAKEFILES CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH
omppd_value_for = $(wildcard $(if $(filter MAKEFILES,$1),$(omppd_file),$(dir $(omppd_file))bypassed))
omppd_give_back = $(if $(call omppd_are_equal,$(value $1),$(omppd_value_for)),$(eval undefine $1))
omppd_borrow = $(and $(omppd_value_for),$(if $(value $1),,yes),$(eval export $1 := $$(omppd_value_for)))
$(strip $(foreach omppd_name,$(omppd_borrowed),$(call omppd_give_back,$(omppd_name))))

# These are expanded at each use, so what they refer to may be set later in the Makefile, or for one target.
omppd_program = $(or $(call omppd_if_set,OMPPD),$(omppd_given_program))
omppd_target_names = $(strip $(subst $(omppd_comma), ,$(call omppd_if_set,OMPPD_TARGETS)))
omppd_own_targets = $(addprefix --omppd-targets=,$(subst $(omppd_space),$(omppd_comma),$(omppd_target_names)))
omppd_targets = $(or $(omppd_own_targets),$(filter --omppd-targets=%,$(omppd_given_flags)))
omppd_others = $(or $(call omppd_if_set,OMPPD_FLAGS),$(filter-out --omppd-targets=%,$(omppd_given_flags)))
export omppd_outer_program = $(foreach omppd_word,$(omppd_program),$(if $(findstring /,$(omppd_word)),$(abspath $(omppd_word)),$(omppd_word)))
export omppd_outer_flags = $(strip $(omppd_targets) $(omppd_others))
# A stand-in reads the flags from there. A ccache that runs outside it must tell them apart too.
ifeq ($(filter-out --omppd-%,$(value CCACHE_NAMESPACE)),)
export CCACHE_NAMESPACE = $(omppd_outer_flags)
endif
omppd_wrap = $(omppd_outer_program) wrap $(omppd_outer_flags) $1

# Each answer is kept in a variable that is named after its question. A rule that prints every variable gives no $1.
omppd_key = omppd_answer_$(subst $(omppd_space),^,$1)
omppd_question = $(omppd_program) makefile --project $(call omppd_quoted,$(omppd_outer_project))
omppd_new_answer = $(if $1,$(or $(shell $(omppd_question) $1 -- $(omppd_outer_flags)),$(error omppd has failed)))
omppd_ask = $(if $(filter undefined,$(origin $(omppd_key))),$(eval $$(omppd_key) := $$(call omppd_new_answer,$$1)))$(value $(omppd_key))

# CC is a compiler whatever its name, unless more than options follow it, as in `ccache gcc`.
omppd_sole_program = $(if $(filter-out -% $$%,$(word 2,$1)),,$(patsubst @%,%,$(firstword $1)))
# This file reads the text of the Makefile's variables and expands none, since that could run a command or raise an error.
omppd_if_literal = $(if $(findstring $$,$1),,$1)
omppd_compilers = $(foreach omppd_each,CC CXX,$(call omppd_if_literal,$(call omppd_sole_program,$(value omppd_plain_$(omppd_each)))))
omppd_compiler_options = $(foreach omppd_word,$1,--compiler $(call omppd_quoted,$(omppd_word)))

# omppd decides whether a path is a compiler's, so this has only to spare it most questions.
omppd_name_patterns := %cc %CC %++ %cxx %clang icx icpx cpp %ccache gfortran f95 mpif77 mpif90 mpifort %.openmpi %.mpich
omppd_may_compile = $(filter $(omppd_name_patterns),$(filter-out %.cc %.c++ %.cxx,$(subst -, ,$(notdir $1))))
omppd_bare_words = $(filter-out -%,$(subst ", ,$(subst ', ,$(patsubst @%,%,$(subst =, ,$1)))))
omppd_paths = $(sort $(foreach omppd_word,$(omppd_bare_words),$(if $(findstring /,$(omppd_word)),\
  $(if $(call omppd_may_compile,$(omppd_word))$(filter $2,$(omppd_word)),$(omppd_word)))))
omppd_stand_in = $(if $(wildcard $1),$(call omppd_ask,$(call omppd_compiler_options,$2) --program $(omppd_quoted)),$1)
# Replaces the paths $2 in the text $1. A mark keeps /bin/gcc from being replaced again in the stand-in of /bin/gcc-12.
omppd_marked = $(subst /,/<omppd>,$(call omppd_stand_in,$(lastword $2),$3))
omppd_replace = $(if $2,$(call $0,$(subst $(lastword $2),$(omppd_marked),$1),$(filter-out $(lastword $2),$2),$3),$(subst /<omppd>,/,$1))
omppd_replace_all = $(call omppd_replace,$1,$(omppd_paths),$2)
omppd_with_stand_ins = $(call omppd_replace_all,$1,$(omppd_compilers))
omppd_as_compiler = $(call omppd_replace_all,$1,$(omppd_sole_program))

# PATH is set at once, since make 4.4 gives it to each `$(shell)`. Where it is as omppd left it, nobody need ask again.
omppd_path_state = $(omppd_compilers) $(omppd_outer_flags) $(PATH)
omppd_new_path = $(call omppd_ask,$(call omppd_compiler_options,$(omppd_compilers)) --path $(call omppd_quoted,$(PATH)))
omppd_set_path = $(eval $(call omppd_override,PATH) PATH := $$(omppd_new_path))$(eval export PATH)\
  $(eval export omppd_outer_state := $$(omppd_path_state))
omppd_take_path = $(if $(call omppd_are_equal,$(omppd_path_state),$(value omppd_outer_state)),,$(omppd_set_path))

# Makes the variable $1 give what the function $2 makes of its present value, which stays in omppd_plain_$1.
# A `define` keeps every character, where an assignment would end at a `#`.
omppd_define = $(if $1,$(eval $3 define $1$(omppd_newline)$2$(omppd_newline)endef))
omppd_text = $(if $(filter simple,$(flavor $1)),$(subst $$,$$$$,$($1)),$(value $1))
omppd_keep_plain = $(call omppd_define,omppd_plain_$1,$(omppd_text),)$(eval unexport omppd_plain_$1)
# Only a value that no later line could change gets `override`, which would make `CC += -O1` do nothing.
omppd_environment_wins = $(findstring e,$(firstword -$(MAKEFLAGS)))
omppd_override = $(if $(filter command override $(if $(omppd_environment_wins),environment),$(origin $1)),override)
omppd_keep_exported = $(if $(filter command,$(origin $1)),$(eval export $1))
omppd_redefine = $(omppd_keep_exported)$(call omppd_define,$1,$$(call $2,$$(omppd_plain_$1)),$(omppd_override))
omppd_is_taken = $(findstring (omppd_plain_$1),$(value $1))
omppd_take = $(if $(omppd_is_taken),,$(omppd_keep_plain)$(omppd_redefine))

omppd_has_path = $(call omppd_paths,$(value $1),$(omppd_compilers))
# `MPICC = $(shell which mpicc)` may give a path too. But what comes from the environment must go back there unexpanded.
omppd_is_computed = $(and $(filter recursive,$(flavor $1)),$(findstring $$,$(value $1)))
omppd_may_give_path = $(and $(filter %CC %CXX %FC %F90 %LD LINK LINKER %COMPILER,$1),$(omppd_is_computed))
omppd_must_stay = $(or $(filter default automatic,$(origin $1)),$(and $(filter environment,$(origin $1)),$(omppd_is_computed)))
omppd_function_for = $(if $(filter CC CXX,$1),omppd_as_compiler,omppd_with_stand_ins)
omppd_take_if_path = $(if $(omppd_must_stay),,$(if $(omppd_has_path)$(omppd_may_give_path),$(call omppd_take,$1,$(omppd_function_for))))
omppd_note_compiler = $(if $(omppd_is_taken),,$(omppd_keep_plain))
omppd_take_all = $(call omppd_note_compiler,CC) $(call omppd_note_compiler,CXX)\
  $(foreach omppd_name,$1,$(call omppd_take_if_path,$(omppd_name))) $(omppd_take_path)
# A bare `export` would expand all of this file's variables for each recipe, and hand them to the makes below.
omppd_hide = $(eval unexport $(filter-out omppd_outer_%,$(filter omppd_%,$(.VARIABLES))))

# make expands GPATH once it has read every Makefile, and so after any line that sets a compiler or PATH again.
GPATH += $(strip $(call omppd_take_all,$(filter-out omppd_% OMPPD% MAKE% .% _ %PATH %PWD CURDIR,$(.VARIABLES)))\
  $(foreach omppd_name,$(omppd_borrowed),$(call omppd_borrow,$(omppd_name))) $(omppd_hide))

# A target's own value replaces that. Only an exported variable is expanded for every recipe, and so can notice it.
omppd_has_openmp = $(filter -fopenmp -fopenmp=% -fopenacc,$(call omppd_if_set,$1) $(call omppd_if_set,$2))
omppd_is_bare = $(if $(or $(filter wrap,$($1)),$(findstring /omppd-stand-in/,$($1))),,$(findstring /omppd-stand-in/,$(call omppd_as_compiler,$($1))))
omppd_bypass = $@ has $1 = $($1) of its own, which bypasses omppd; write $1 = $$(call omppd_wrap,$($1))
omppd_is_own = $(and $(filter automatic,$(origin @)),$(if $(omppd_is_taken),,$(omppd_has_path)))
omppd_lost_end = $(if $(findstring omppd_take_all,$(value GPATH)),,GPATH = … undoes omppd's file, so $1 bypasses omppd; write GPATH += …)
omppd_fault = $(or $(omppd_lost_end),$(if $(omppd_has_openmp),$(omppd_bypass)))
omppd_check = $(and $(omppd_is_own),$(omppd_fault),$(omppd_is_bare),$(error $(omppd_fault)))
export omppd_outer_check = $(call omppd_check,CC,CFLAGS)$(call omppd_check,CXX,CXXFLAGS)
# Until the end, make 4.4 would do the same for each `$(shell)`.
$(omppd_hide)
endif

# A template for `$(eval)` may put CC into a recipe before then. But a Makefile may ask whether CC is the environment's.
$(strip $(call omppd_take_all,$(foreach omppd_name,CC CXX,$(if $(filter environment,$(origin $(omppd_name))),,$(omppd_name)))))
# Makefiles find their own folder by the first or last name in this list.
MAKEFILE_LIST := $(filter-out %/omppd.mk,$(MAKEFILE_LIST))
