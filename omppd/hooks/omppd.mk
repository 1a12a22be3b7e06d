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
omppd_hash := \#
define omppd_newline


endef

omppd_if_set = $(if $(filter undefined,$(origin $1)),,$($1))
omppd_quoted = '$(subst ','\'',$1)'
omppd_rest = $(wordlist 2,$(words $1),$1)
omppd_are_equal = $(and $(findstring $1,$2),$(findstring $2,$1))

# A make that this one starts reads this file from MAKEFILES, ahead of its own, and inherits the settings.
omppd_file := $(abspath $(lastword $(MAKEFILE_LIST)))
omppd_given_program := $(or $(call omppd_if_set,omppd_outer_program),$(shell command -v omppd),omppd)
omppd_given_flags := $(call omppd_if_set,omppd_outer_flags)
omppd_given_request := $(call omppd_if_set,omppd_outer_request)
export MAKEFILES := $(filter-out $(omppd_file),$(call omppd_if_set,MAKEFILES)) $(wildcard $(omppd_file))

# These are expanded at each use, so what they refer to may be set later in the Makefile, or for one target.
omppd_program = $(or $(call omppd_if_set,OMPPD),$(omppd_given_program))
omppd_target_names = $(strip $(subst $(omppd_comma), ,$(call omppd_if_set,OMPPD_TARGETS)))
omppd_own_targets = $(addprefix --omppd-targets=,$(subst $(omppd_space),$(omppd_comma),$(omppd_target_names)))
omppd_targets = $(or $(omppd_own_targets),$(filter --omppd-targets=%,$(omppd_given_flags)))
omppd_others = $(or $(call omppd_if_set,OMPPD_FLAGS),$(filter-out --omppd-targets=%,$(omppd_given_flags)))
export omppd_outer_program = $(foreach omppd_word,$(omppd_program),$(if $(findstring /,$(omppd_word)),$(abspath $(omppd_word)),$(omppd_word)))
export omppd_outer_flags = $(strip $(omppd_targets) $(omppd_others))
omppd_wrap = $(omppd_outer_program) wrap $(omppd_outer_flags) $1

# Each answer is kept in a variable that is named after its question. A rule that prints every variable gives no $1.
omppd_key = omppd_answer_$(subst $(omppd_space),^,$1 $(omppd_outer_flags))
omppd_new_answer = $(if $1,$(or $(shell $(omppd_program) makefile $1 -- $(omppd_outer_flags)),$(error omppd has failed)))
omppd_ask = $(if $(filter undefined,$(origin $(omppd_key))),$(eval $$(omppd_key) := $$(call omppd_new_answer,$$1)))$(value $(omppd_key))

# CC is a compiler whatever its name, unless more than options follow it, as in `ccache gcc`.
omppd_sole_program = $(if $(filter-out -%,$(word 2,$1)),,$(patsubst @%,%,$(firstword $1)))
omppd_compilers = $(call omppd_sole_program,$(omppd_plain_CC)) $(call omppd_sole_program,$(omppd_plain_CXX))
omppd_compiler_options = $(foreach omppd_word,$(omppd_compilers),--compiler $(call omppd_quoted,$(omppd_word)))

# omppd decides whether a path is a compiler's, so this has only to spare it most questions.
omppd_name_patterns := %cc mpiCC %++ %cxx clang cpp %ccache gfortran f95 mpif77 mpif90 mpifort %.openmpi %.mpich
omppd_may_compile = $(filter $(omppd_name_patterns),$(filter-out %.cc %.c++ %.cxx,$(subst -, ,$(notdir $1))))
omppd_bare_words = $(filter-out -%,$(subst ", ,$(subst ', ,$(patsubst @%,%,$(subst =, ,$1)))))
omppd_paths = $(sort $(foreach omppd_word,$(omppd_bare_words),$(if $(findstring /,$(omppd_word)),\
  $(if $(call omppd_may_compile,$(omppd_word))$(filter $2,$(omppd_word)),$(omppd_word)))))
omppd_stand_in = $(if $(wildcard $1),$(call omppd_ask,$(omppd_compiler_options) --program $(omppd_quoted)),$1)
# Replaces the paths $2 in the text $1. A mark keeps /bin/gcc from being replaced again in the stand-in of /bin/gcc-12.
omppd_marked = $(subst /,/<omppd>,$(call omppd_stand_in,$(lastword $2)))
omppd_replace = $(if $2,$(call $0,$(subst $(lastword $2),$(omppd_marked),$1),$(filter-out $(lastword $2),$2)),$(subst /<omppd>,/,$1))
omppd_with_stand_ins = $(call omppd_replace,$1,$(call omppd_paths,$1,$(omppd_compilers)))

# A make that inherits PATH as omppd left it, for the same compilers and flags, need not ask again.
omppd_request = $(omppd_compiler_options) $(omppd_outer_flags) $1
omppd_is_inherited = $(call omppd_are_equal,$(omppd_request),$(omppd_given_request))
omppd_search_path = $(if $(omppd_is_inherited),$1,$(and $1,$(call omppd_ask,$(omppd_compiler_options) --path $(omppd_quoted))))
export omppd_outer_request = $(call omppd_request,$(PATH))
omppd_bypass_folder := $(subst $(omppd_space)/,/,$(dir $(omppd_file)))bypassed
omppd_header_path = $(if $(findstring $(omppd_bypass_folder),$1),$1,$(if $1,$1:)$(omppd_bypass_folder))

# Makes the variable $1 give what the function $2 makes of its present value, which stays in omppd_plain_$1.
# A `define` keeps every character, where an assignment would end at a `#`.
omppd_define = $(if $1,$(eval $3 define $1$(omppd_newline)$2$(omppd_newline)endef))
omppd_text = $(if $(filter simple,$(flavor $1)),$(subst $$,$$$$,$($1)),$(value $1))
omppd_keep_plain = $(call omppd_define,omppd_plain_$1,$(omppd_text),)
# Only a value that no later line could change gets `override`, which would make `CC += -O1` do nothing.
omppd_override = $(if $(filter command override,$(origin $1)),override)
omppd_keep_exported = $(if $(filter command,$(origin $1)),$(eval export $1))
omppd_redefine = $(omppd_keep_exported)$(call omppd_define,$1,$$(call $2,$$(omppd_plain_$1)),$(omppd_override))
omppd_is_taken = $(findstring (omppd_plain_$1),$(value $1))
omppd_take = $(if $(omppd_is_taken),,$(omppd_keep_plain)$(omppd_redefine))

omppd_has_path = $(call omppd_paths,$(call omppd_if_set,$1),$(omppd_compilers))
omppd_take_by_value = $(foreach omppd_name,$1,\
  $(if $(call omppd_has_path,$(omppd_name)),$(call omppd_take,$(omppd_name),omppd_with_stand_ins)))
omppd_note_compilers = $(foreach omppd_name,CC CXX,$(if $(call omppd_is_taken,$(omppd_name)),,$(call omppd_keep_plain,$(omppd_name))))
omppd_header_paths := C_INCLUDE_PATH CPLUS_INCLUDE_PATH
omppd_take_paths = $(call omppd_take,PATH,omppd_search_path) $(eval export PATH $(omppd_header_paths))\
  $(foreach omppd_name,$(omppd_header_paths),$(call omppd_take,$(omppd_name),omppd_header_path))
omppd_usual_names := CC CXX MPICC MPICXX FC F90 LD LINKER
# To expand any other variable could run a command, so its text decides, as with `MPICC = $(MPI)/bin/mpicc`.
omppd_other_variables = $(filter-out omppd_% OMPPD% MAKE% .% _ %PATH %PWD CURDIR,$(.VARIABLES))
# What comes from the environment goes back there unexpanded, which would end if it were taken.
omppd_must_stay = $(and $(filter environment,$(origin $1)),$(findstring $$,$(value $1)))
omppd_take_others = $(foreach omppd_name,$(omppd_other_variables),\
  $(if $(and $(call omppd_paths,$(value $(omppd_name)),),$(if $(call omppd_must_stay,$(omppd_name)),,yes)),$(call omppd_take,$(omppd_name),omppd_with_stand_ins)))
# A bare `export` would expand all of this file's variables for each recipe, and hand them to the makes below.
omppd_hide = $(eval unexport $(filter-out omppd_outer_%,$(filter omppd_%,$(.VARIABLES))))

# make expands GPATH once it has read every Makefile, and so after any line that sets a compiler or PATH again.
GPATH += $(strip $(omppd_note_compilers) $(call omppd_take_by_value,$(omppd_usual_names)) $(omppd_take_others)\
  $(omppd_take_paths) $(omppd_hide))

# A target's own value replaces that. Only an exported variable is expanded for every recipe, and so can notice it.
omppd_has_openmp = $(filter -fopenmp -fopenmp=% -fopenacc,$(foreach omppd_name,$1 $2 CPPFLAGS,$(call omppd_if_set,$(omppd_name))))
omppd_is_bare = $(if $(or $(filter wrap,$($1)),$(call omppd_are_equal,$($1),$(call omppd_with_stand_ins,$($1)))),,yes)
omppd_bypass = $(omppd_goal) has $1 = $($1) of its own, which bypasses omppd; write $1 = $$(call omppd_wrap,$($1))
omppd_goal = $(call omppd_if_set,@)
omppd_check = $(and $(omppd_goal),$(omppd_has_path),$(omppd_has_openmp),$(omppd_is_bare),$(error $(omppd_bypass)))
export omppd_outer_check = $(call omppd_check,CC,CFLAGS)$(call omppd_check,CXX,CXXFLAGS)
endif

# A template for `$(eval)` may put CC into a recipe before then. But a Makefile may ask whether CC is the environment's.
$(strip $(omppd_note_compilers) $(omppd_take_paths)\
  $(call omppd_take_by_value,$(foreach omppd_name,CC CXX,$(if $(filter environment,$(origin $(omppd_name))),,$(omppd_name)))))
# Makefiles find their own folder by the first or last name in this list.
MAKEFILE_LIST := $(filter-out %/omppd.mk,$(MAKEFILE_LIST))
