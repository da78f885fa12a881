# What analysis/embed.h compiles in.
$(BUILD)/obj/analysis/schema.o $(BUILD)/obj/analysis/diff.o: $(wildcard analysis/sql/*.sql)
$(BUILD)/obj/analysis/plots.o: $(wildcard analysis/plots/*.gp)
$(BUILD)/obj/analysis/report/html.o: analysis/report/style.css
$(BUILD)/obj/analysis/packing_plot.o: analysis/plots/packing.gp
