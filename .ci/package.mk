# Installing and packaging. docs/installing.md describes the targets.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
DOCDIR ?= $(PREFIX)/share/doc/farstack
COMPLETIONDIR ?= $(PREFIX)/share/bash-completion/completions
INSTALL ?= install

PAGES := $(wildcard docs/*.md docs/*.svg docs/*.png)
# dash and zsh leave the tilde in `make PREFIX=~/x` alone, and our quotes would too.
at_home = $(if $(filter ~ ~/%,$(firstword $(1))),$(HOME)$(subst ^~,,^$(1)),$(1))
staged = $(call quote,$(call at_home,$(DESTDIR))$(call at_home,$(1)))

.PHONY: install uninstall dist deb vsix

install: $(BUILD)/farstack
	$(call say,COPY,$(call staged,$(BINDIR)/farstack))
	$(Q)umask 022 && mkdir -p $(call staged,$(BINDIR)) $(call staged,$(MANDIR)/man1) \
		$(call staged,$(COMPLETIONDIR)) $(call staged,$(DOCDIR)/docs)
	$(Q)$(INSTALL) -m 755 $< $(call staged,$(BINDIR)/farstack)
	$(Q)$(INSTALL) -m 644 docs/farstack.1 $(call staged,$(MANDIR)/man1/farstack.1)
	$(Q)$(INSTALL) -m 644 server/cli/completion.bash $(call staged,$(COMPLETIONDIR)/farstack)
	$(Q)$(INSTALL) -m 644 README.md $(call staged,$(DOCDIR))
	$(Q)$(INSTALL) -m 644 $(PAGES) $(call staged,$(DOCDIR)/docs)

uninstall:
	$(call say,RM,$(call staged,$(BINDIR)/farstack))
	$(Q)rm -f $(call staged,$(BINDIR)/farstack) $(call staged,$(MANDIR)/man1/farstack.1) \
		$(call staged,$(COMPLETIONDIR)/farstack) \
		$(foreach page,README.md $(PAGES),$(call staged,$(DOCDIR)/$(page)))
	$(Q)rmdir $(call staged,$(DOCDIR)/docs) $(call staged,$(DOCDIR)) 2> /dev/null || true

dist:
	@.ci/package dist $(VERSION) $(BUILD)

deb:
	@$(INSTALL_PACKAGES) build deb
	@rm -rf $(BUILD)/deb
	@$(MAKE) $(PARALLEL) install STATIC= DESTDIR=$(BUILD)/deb/debian/farstack PREFIX=/usr
	@.ci/package deb $(VERSION) $(BUILD)

vsix:
	@$(INSTALL_PACKAGES) vsix
	@.ci/package vsix $(VERSION) $(BUILD)
