# Wraps CC and CXX with omppd. Include it behind any line that sets them:
#
#     include $(shell omppd makefile)
#
# OMPPD_TARGETS  the list for --omppd-targets; empty leaves the targets to the compiler's own flags
# OMPPD_FLAGS    further --omppd- flags
#
# CC may be several words, such as `env LANG=C ccache gcc -std=c11`. omppd runs what stands before the compiler outside
# itself.
ifndef omppd_included
omppd_included := yes
OMPPD ?= omppd

# These are expanded at each use, so what they refer to may be set later in the Makefile, or for one target.
omppd_space := $(subst ,, )
omppd_comma := ,
omppd_targets = $(subst $(omppd_space),$(omppd_comma),$(strip $(subst $(omppd_comma), ,$(OMPPD_TARGETS))))
omppd_flags = $(addprefix --omppd-targets=,$(omppd_targets)) $(OMPPD_FLAGS)
# A make that was started by another may inherit a compiler that is wrapped already.
omppd_is_wrapped = $(and $(filter omppd,$(notdir $(firstword $1))),$(filter wrap,$(word 2,$1)))
omppd_wrap = $(if $(call omppd_is_wrapped,$1),$1 $(omppd_flags),$(OMPPD) wrap $(omppd_flags) $1)

# A `define` keeps every character, where an assignment would end at a `#`.
define omppd_newline


endef
omppd_text = $(if $(filter simple,$(flavor $1)),$(subst $$,$$$$,$($1)),$(value $1))
omppd_copy = $(eval define $1$(omppd_newline)$(call omppd_text,$2)$(omppd_newline)endef)
$(call omppd_copy,omppd_cc,CC)
$(call omppd_copy,omppd_cxx,CXX)
override CC = $(call omppd_wrap,$(or $(omppd_cc),cc))
override CXX = $(call omppd_wrap,$(or $(omppd_cxx),c++))
endif
