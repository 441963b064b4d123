BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE autotune_attempts (
	id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	test TEXT NOT NULL, 
	retry BOOLEAN NOT NULL, 
	failure TEXT, 
	reason TEXT, 
	complete BOOLEAN NOT NULL, 
	calls INTEGER NOT NULL, 
	latency_us DOUBLE, 
	card TEXT, 
	finished_at DATETIME, 
	figures JSON NOT NULL, 
	log TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(trial_id) REFERENCES autotune_trials (id)
);
INSERT INTO "autotune_attempts" VALUES(1,1,'trial',0,NULL,NULL,1,0,100.0,NULL,'2026-12-31 02:20:13.769430','[{"inputs": "normal", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999987320431981, "rel_l2": 0.0016410425572638732, "max_error": 0.0020429435063581405, "gate": null, "max_abs": 0.0059814453125, "mean_abs": 0.0008940515108406544, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999998224881052, "rel_l2": 0.0013086653522136494, "max_error": 0.001277139208173691, "gate": null, "max_abs": 0.625, "mean_abs": 0.0199748917366378, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "real", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999989312515916, "rel_l2": 0.0014963708128120639, "max_error": 0.001979166666666667, "gate": null, "max_abs": 0.00347900390625, "mean_abs": 0.0004950016736984253, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(2,2,'trial',0,NULL,NULL,1,0,20.0,NULL,'2026-12-31 02:20:14.076092','[{"inputs": "normal", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999987320431981, "rel_l2": 0.0016410425572638732, "max_error": 0.0020429435063581405, "gate": null, "max_abs": 0.0059814453125, "mean_abs": 0.0008940515108406544, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999998224881052, "rel_l2": 0.0013086653522136494, "max_error": 0.001277139208173691, "gate": null, "max_abs": 0.625, "mean_abs": 0.0199748917366378, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "real", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999989312515916, "rel_l2": 0.0014963708128120639, "max_error": 0.001979166666666667, "gate": null, "max_abs": 0.00347900390625, "mean_abs": 0.0004950016736984253, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL);
INSERT INTO "autotune_attempts" VALUES(3,3,'trial',0,NULL,NULL,1,0,100.0,NULL,'2026-12-31 02:20:15.177029','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(4,4,'trial',0,'hang','it hung',0,0,NULL,NULL,'2026-12-31 02:20:15.351122','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(5,5,'trial',0,NULL,NULL,1,0,30.0,NULL,'2026-12-31 02:20:15.456875','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(6,6,'trial',0,NULL,NULL,1,0,100.0,NULL,'2026-12-31 02:20:16.590491','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(7,7,'trial',0,'hang','it hung',0,0,NULL,NULL,'2026-12-31 02:20:17.167248','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(8,8,'trial',0,NULL,NULL,1,0,50.0,NULL,'2026-12-31 02:20:21.450190','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(9,9,'trial',0,NULL,NULL,1,0,100.0,NULL,'2026-12-31 02:20:24.304801','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(10,10,'trial',0,'hang','it hung',0,0,NULL,NULL,'2026-12-31 02:20:25.013303','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(11,11,'trial',0,NULL,NULL,1,0,50.0,NULL,'2026-12-31 02:20:26.358209','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(12,12,'trial',0,NULL,NULL,1,0,100.0,NULL,'2026-12-31 02:20:27.946393','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(13,13,'trial',0,'hang','it hung',0,0,NULL,NULL,'2026-12-31 02:20:28.139500','[]',NULL);
INSERT INTO "autotune_attempts" VALUES(14,14,'trial',0,NULL,NULL,1,0,50.0,NULL,'2026-12-31 02:20:28.287354','[]',NULL);
CREATE TABLE autotune_checks (
	id INTEGER NOT NULL, 
	report JSON NOT NULL, 
	checked_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE autotune_discoveries (
	id INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	ops JSON NOT NULL, 
	found_at DATETIME NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE autotune_drift (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	card TEXT, 
	taken_at DATETIME NOT NULL, 
	latency_us DOUBLE NOT NULL, 
	clock_mhz INTEGER, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
CREATE TABLE autotune_finals (
	trial_id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	verdict TEXT NOT NULL, 
	samples INTEGER NOT NULL, 
	latency_us DOUBLE, 
	baseline_us DOUBLE, 
	speedup DOUBLE, 
	speedup_low DOUBLE, 
	speedup_high DOUBLE, 
	soaked_calls INTEGER NOT NULL, 
	card TEXT, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES autotune_trials (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
CREATE TABLE autotune_owners (
	owner TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY (owner)
);
CREATE TABLE autotune_probes (
	trial_id INTEGER NOT NULL, 
	probe TEXT NOT NULL, 
	latency_us DOUBLE, 
	reason TEXT, 
	PRIMARY KEY (trial_id, probe), 
	FOREIGN KEY(trial_id) REFERENCES autotune_trials (id)
);
CREATE TABLE autotune_proofs (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	code JSON, 
	gate TEXT NOT NULL, 
	min_pcc DOUBLE NOT NULL, 
	error_factor DOUBLE NOT NULL, 
	inputs JSON NOT NULL, 
	checks JSON NOT NULL, 
	entrants JSON NOT NULL, 
	soak_calls INTEGER NOT NULL, 
	soak_seconds DOUBLE, 
	soaked_calls INTEGER NOT NULL, 
	winner_id INTEGER NOT NULL, 
	drop_in_id INTEGER, 
	proved_at DATETIME NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
CREATE TABLE autotune_studies (
	id INTEGER NOT NULL, 
	name TEXT NOT NULL, 
	lineage TEXT NOT NULL, 
	space TEXT NOT NULL, 
	entry TEXT NOT NULL, 
	device TEXT NOT NULL, 
	arch TEXT, 
	grid TEXT, 
	dispatch TEXT, 
	ttnn_version TEXT, 
	ttnn_build TEXT, 
	problem JSON NOT NULL, 
	inferred JSON NOT NULL, 
	setup JSON NOT NULL, 
	command JSON NOT NULL, 
	baseline_source TEXT, 
	latency_source TEXT NOT NULL, 
	checked_on TEXT, 
	calls INTEGER NOT NULL, 
	roofline_us DOUBLE, 
	bound TEXT, 
	gate TEXT NOT NULL, 
	min_pcc DOUBLE NOT NULL, 
	error_factor DOUBLE NOT NULL, 
	anchor JSON NOT NULL, 
	optuna_id INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	created_at DATETIME NOT NULL, 
	updated_at DATETIME NOT NULL, 
	finals_owner TEXT, 
	baseline_key TEXT, 
	finals_at DATETIME, 
	winner_id INTEGER, 
	drop_in_id INTEGER, board TEXT, code JSON, call JSON, last_run JSON, owner TEXT, finals_trial_id INTEGER, repairing BOOLEAN DEFAULT 0 NOT NULL, state TEXT DEFAULT 'finished' NOT NULL, 
	PRIMARY KEY (id), 
	UNIQUE (name)
);
INSERT INTO "autotune_studies" VALUES(1,'real-estimate-e926d6a9cdb6','50de8b5f424a','real','real','estimate','blackhole','12x10',NULL,NULL,NULL,'{"dispatch": "worker"}','[]','{"space": "$FOLDER/real.py", "set": {}, "inputs": {"x": "$FOLDER/x.npy"}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "9e8ffdef98a946f3"}','["$FOLDER/real.py", "--device", "estimate"]','declared','estimated','emulation',10,NULL,NULL,'exact',0.999,2.0,'{"out": {"rel_l2": 0.0016410425572638732, "max_error": 0.0020429435063581405}}',1,12,'2026-12-31 02:20:13.378179','2026-12-31 02:20:14.197997',NULL,'6e4c7bb0478ee205dfb24da7d43d982e',NULL,2,2,NULL,'{"tuned": "79e1f28c47d3350b"}',NULL,'{"options": ["--trials", "2"], "configs": 5, "space_rules": ["exact", 0.999, 2.0]}','vm:45dbd7ff:4026531836/27777/186809/967a9e03',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(2,'real-card-8b949a540a62','9efa949b363e','real','real','card','blackhole','12x10','worker','0.0.fake','c7f856d4','{"dispatch": "worker"}','[]','{"space": "$FOLDER/real.py", "set": {}, "inputs": {"x": "$FOLDER/x.npy"}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "9e8ffdef98a946f3"}','["$FOLDER/real.py", "--device", "card"]','declared','measured','card',10,NULL,NULL,'exact',0.999,2.0,'{}',2,14,'2026-12-31 02:20:14.816096','2026-12-31 02:20:15.588105',NULL,'6e4c7bb0478ee205dfb24da7d43d982e',NULL,5,5,NULL,'{"tuned": "79e1f28c47d3350b"}',NULL,'{"options": ["--trials", "3"], "configs": 5, "space_rules": ["exact", 0.999, 2.0]}','vm:45dbd7ff:4026531836/27777/186809/9c3af7ea',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(3,'recorded-card-4782f90ac7cd','560ed429c94e','recorded','recorded','card','blackhole','12x10','worker','0.0.fake','c7f856d4','{"m": 64, "k": 128, "n": 256, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat16", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": false, "packer_acc": true, "approx": false}','[]','{"space": "$FOLDER/recorded.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "0a2c5cfad005d598"}','["$FOLDER/recorded.py", "--device", "card", "--gate", "accurate"]','model','measured','card',1,2.91826972010178098404e-01,'DRAM','accurate',0.999,2.0,'{}',3,22,'2026-12-31 02:20:16.289861','2026-12-31 02:20:21.863181',NULL,'ef6fd8eb081c97f671fb54fcbb904251',NULL,8,8,NULL,'{"mcast2d": "382648e3eab65a23", "mcast1d_in0": "8558a39ff8928ac8", "mcast1d_in1": "5e550b4d49c0beea", "dram_sharded": "e2e63961570efabd", "reuse": "01f9b69ddd571adf", "minimal": "ad1fe192d0a0ce42", "default": "9fb7f066d3b5a778"}','[{"key": {"function": "linear", "arguments": {"input_tensor_a": {"shape": [64, 128], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "input_tensor_b": {"shape": [128, 256], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "bias": {"shape": [1, 256], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}}}, "positional": ["input_tensor_a", "input_tensor_b"], "from_recipe": {"program_config": "matmul", "compute_kernel_config": "compute"}, "fixed": {}}]','{"options": ["--variant", "mcast2d", "--set", "in0_block_w=2", "--drop-in", "--trials", "3"], "configs": null, "space_rules": ["exact", 0.999, 2.0]}','vm:45dbd7ff:4026531836/27777/186809/c49de3a0',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(4,'by_hand-card-2e7e33fc78ed','163e60ef4c25','by_hand','by_hand','card','blackhole','12x10','worker','0.0.fake','c7f856d4','{"m": 32, "k": 256, "n": 32, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat16", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": false, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": true}','[]','{"space": "$FOLDER/by_hand.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "0a2c5cfad005d598"}','["$FOLDER/by_hand.py", "--device", "card", "--gate", "accurate"]','inferred','measured','card',1,8.85903307888040725259e-02,'DRAM','accurate',0.999,2.0,'{}',4,22,'2026-12-31 02:20:23.258297','2026-12-31 02:20:26.640273',NULL,'63aef414e17067b700e8a3afec09f4ff',NULL,11,11,NULL,'{"mcast2d": "382648e3eab65a23", "mcast1d_in0": "8558a39ff8928ac8", "mcast1d_in1": "5e550b4d49c0beea", "dram_sharded": "e2e63961570efabd", "reuse": "01f9b69ddd571adf", "minimal": "ad1fe192d0a0ce42", "default": "9fb7f066d3b5a778"}',NULL,'{"options": ["--variant", "mcast2d", "--set", "in0_block_w=2", "--drop-in", "--trials", "3"], "configs": null, "space_rules": ["exact", 0.999, 2.0]}','vm:45dbd7ff:4026531836/27777/186809/4cd5f4cf',NULL,0,'finished');
INSERT INTO "autotune_studies" VALUES(5,'turned-card-5408b7508b62','80c41efc53ba','turned','turned','card','blackhole','12x10','worker','0.0.fake','c7f856d4','{"function": "matmul", "call": "6297ed848a5e"}','[]','{"space": "$FOLDER/turned.py", "set": {}, "inputs": {}, "reserve_l1": 0, "l1_bytes": 1461376, "modules": [], "data": "0658adaf2450295a"}','["$FOLDER/turned.py", "--device", "card"]','model','measured','card',1,NULL,NULL,'exact',0.999,2.0,'{}',5,14,'2026-12-31 02:20:27.576746','2026-12-31 02:20:28.466414',NULL,'8d3b310b5cfe216f3383e440c7eacd12',NULL,14,14,NULL,'{"model": "ad3dbeeae61eacc9", "blocks": "ad3dbeeae61eacc9", "mcast2d": "ad3dbeeae61eacc9", "mcast1d_in0": "ad3dbeeae61eacc9", "mcast1d_in1": "ad3dbeeae61eacc9"}','[{"key": {"function": "matmul", "arguments": {"input_tensor_a": {"shape": [64, 128], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "input_tensor_b": {"shape": [64, 128], "dtype": "bfloat16", "layout": "tile", "memory": {"ttnn": "DRAM_MEMORY_CONFIG"}}, "transpose_b": true, "program_config": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [2, 2], "kwargs": {}}, "in0_block_w": 1, "out_subblock_h": 1, "out_subblock_w": 1, "out_block_h": 1, "out_block_w": 1, "per_core_M": 1, "per_core_N": 1, "transpose_mcast": false, "fuse_batch": true}}, "compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false}}}}, "positional": ["input_tensor_a", "input_tensor_b"]}]','{"options": ["--variant", "blocks", "--set", "in0_block_w=2,4", "--set", "math_fidelity=HiFi4", "--set", "fp32_dest_acc_en=False", "--set", "packer_l1_acc=False", "--set", "math_approx_mode=False", "--set", "dst_full_sync_en=False", "--trials", "3"], "configs": null, "space_rules": ["exact", 0.999, 2.0]}','vm:45dbd7ff:4026531836/27777/186809/c83acb55',NULL,0,'finished');
CREATE TABLE autotune_trials (
	id INTEGER NOT NULL, 
	study_id INTEGER NOT NULL, 
	number INTEGER NOT NULL, 
	"key" TEXT NOT NULL, 
	variant TEXT NOT NULL, 
	is_baseline BOOLEAN NOT NULL, 
	status TEXT NOT NULL, 
	ranked BOOLEAN NOT NULL, 
	drop_in BOOLEAN NOT NULL, 
	latency_us DOUBLE, 
	spread_us DOUBLE, 
	score_us DOUBLE, 
	pcc DOUBLE, 
	rel_l2 DOUBLE, 
	max_error DOUBLE, 
	bit_identical BOOLEAN, 
	complete BOOLEAN NOT NULL, 
	failure TEXT, 
	card TEXT, 
	owner TEXT, 
	optuna_id INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	started_at DATETIME NOT NULL, 
	finished_at DATETIME, 
	reason TEXT, 
	config JSON NOT NULL, 
	changes JSON NOT NULL, 
	recipe JSON NOT NULL, 
	figures JSON NOT NULL, 
	log TEXT, subject TEXT, ruled_out TEXT, unlisted JSON DEFAULT '[]' NOT NULL, checks JSON DEFAULT '["layout", "accuracy", "identity", "trace", "soak"]' NOT NULL, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
INSERT INTO "autotune_trials" VALUES(1,1,0,'6e4c7bb0478ee205dfb24da7d43d982e','tuned',1,'ok',1,1,100.0,NULL,100.0,9.99998732043198113039e-01,1.64104255726387317573e-03,2.0429435063581405027e-03,1,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/967a9e03',1,6,'2026-12-31 02:20:13.632161','2026-12-31 02:20:13.770575',NULL,'{"us": 100}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 100}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999987320431981, "rel_l2": 0.0016410425572638732, "max_error": 0.0020429435063581405, "gate": null, "max_abs": 0.0059814453125, "mean_abs": 0.0008940515108406544, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999998224881052, "rel_l2": 0.0013086653522136494, "max_error": 0.001277139208173691, "gate": null, "max_abs": 0.625, "mean_abs": 0.0199748917366378, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "real", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999989312515916, "rel_l2": 0.0014963708128120639, "max_error": 0.001979166666666667, "gate": null, "max_abs": 0.00347900390625, "mean_abs": 0.0004950016736984253, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(2,1,1,'64bd6b03bf1e188cd61812b912091b18','tuned',0,'ok',1,1,20.0,NULL,20.0,9.99998732043198113039e-01,1.64104255726387317573e-03,2.0429435063581405027e-03,1,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/967a9e03',2,8,'2026-12-31 02:20:14.002147','2026-12-31 02:20:14.076483',NULL,'{"us": 20}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 20}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999987320431981, "rel_l2": 0.0016410425572638732, "max_error": 0.0020429435063581405, "gate": null, "max_abs": 0.0059814453125, "mean_abs": 0.0008940515108406544, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "outlier", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999998224881052, "rel_l2": 0.0013086653522136494, "max_error": 0.001277139208173691, "gate": null, "max_abs": 0.625, "mean_abs": 0.0199748917366378, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}, {"inputs": "real", "output": "out", "elements": 64, "differing": 0, "pcc": 0.9999989312515916, "rel_l2": 0.0014963708128120639, "max_error": 0.001979166666666667, "gate": null, "max_abs": 0.00347900390625, "mean_abs": 0.0004950016736984253, "misrounded": 0, "max_change": 0.0, "worst_at": "every tile", "differing_at": ""}]',NULL,NULL,NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(3,2,0,'6e4c7bb0478ee205dfb24da7d43d982e','tuned',1,'ok',1,1,100.0,NULL,100.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/9c3af7ea',3,6,'2026-12-31 02:20:15.052301','2026-12-31 02:20:15.178185',NULL,'{"us": 100}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 100}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[]',NULL,'5cb13146739c',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(4,2,1,'64bd6b03bf1e188cd61812b912091b18','tuned',0,'hang',1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'hang',NULL,'vm:45dbd7ff:4026531836/27777/186809/9c3af7ea',4,8,'2026-12-31 02:20:15.294048','2026-12-31 02:20:15.351283','it hung','{"us": 20}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 20}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[]',NULL,'5f3ad0691d31',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(5,2,2,'9d786246f78ea7f0ae31d2e7c97a77b1','tuned',0,'ok',1,1,30.0,NULL,30.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/9c3af7ea',5,10,'2026-12-31 02:20:15.411112','2026-12-31 02:20:15.457087',NULL,'{"us": 30}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 30}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[]',NULL,'2a2e93cb38b7',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(6,3,0,'ef6fd8eb081c97f671fb54fcbb904251','default',1,'ok',1,1,100.0,NULL,100.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/d59f8371',6,6,'2026-12-31 02:20:16.502600','2026-12-31 02:20:16.591564',NULL,'{"reshard": false, "fp32_dest_acc_en": false, "packer_l1_acc": true, "fuse_activation": false, "math_fidelity": "HiFi2"}','[]','{"matmul": null, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": true}}}','[]',NULL,'937402042c44',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(7,3,1,'41d9931ddab953b8abafabdd247179fd','mcast2d',0,'hang',1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'hang',NULL,'vm:45dbd7ff:4026531836/27777/186809/d59f8371',7,8,'2026-12-31 02:20:17.099040','2026-12-31 02:20:17.167397','it hung','{"fuse_batch": true, "transpose_mcast": false, "grid_x": 8, "grid_y": 2, "per_core_M": 1, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 1, "in0_block_w": 4, "fp32_dest_acc_en": false, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [8, 2], "kwargs": {}}, "in0_block_w": 4, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1, "out_block_h": 1, "out_block_w": 1, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": true}}}','[]',NULL,'087007f946b4',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(8,3,2,'851d18e63a2f0ece0e3aac7998af3e0c','mcast2d',0,'ok',1,1,50.0,NULL,50.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/c49de3a0',8,18,'2026-12-31 02:20:21.200337','2026-12-31 02:20:21.451032',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 8, "grid_y": 2, "per_core_M": 1, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 1, "in0_block_w": 2, "fp32_dest_acc_en": false, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [8, 2], "kwargs": {}}, "in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1, "out_block_h": 1, "out_block_w": 1, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": true}}}','[]',NULL,'d9d6418a2442',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(9,4,0,'63aef414e17067b700e8a3afec09f4ff','default',1,'ok',1,1,100.0,NULL,100.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/28983e7f',9,6,'2026-12-31 02:20:23.985291','2026-12-31 02:20:24.306428',NULL,'{"reshard": false, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "math_fidelity": "HiFi2"}','[]','{"matmul": null, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[]',NULL,'3380995ce46d',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(10,4,1,'b467d2b9e66a03655e7872fbd7ced87f','mcast2d',0,'hang',1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'hang',NULL,'vm:45dbd7ff:4026531836/27777/186809/28983e7f',10,8,'2026-12-31 02:20:24.925649','2026-12-31 02:20:25.013661','it hung','{"fuse_batch": true, "transpose_mcast": false, "grid_x": 1, "grid_y": 1, "per_core_M": 1, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 1, "in0_block_w": 4, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [1, 1], "kwargs": {}}, "in0_block_w": 4, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1, "out_block_h": 1, "out_block_w": 1, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[]',NULL,'c507dabd4299',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(11,4,2,'a1998527a8df1082323c5daeb78cd5f3','mcast2d',0,'ok',1,1,50.0,NULL,50.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/4cd5f4cf',11,18,'2026-12-31 02:20:26.145241','2026-12-31 02:20:26.359256',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 1, "grid_y": 1, "per_core_M": 1, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 1, "in0_block_w": 2, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [1, 1], "kwargs": {}}, "in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1, "out_block_h": 1, "out_block_w": 1, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[]',NULL,'af2b8507e33f',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(12,5,0,'8d3b310b5cfe216f3383e440c7eacd12','model',1,'ok',1,1,100.0,NULL,100.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/c83acb55',12,6,'2026-12-31 02:20:27.840158','2026-12-31 02:20:27.962234',NULL,'{}','[]','{"keywords": {}}','[]',NULL,'0e8b638c7f87',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(13,5,1,'3165d931dce100c814c42f5d72c2e9a7','blocks',0,'hang',1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'hang',NULL,'vm:45dbd7ff:4026531836/27777/186809/c83acb55',13,8,'2026-12-31 02:20:28.080943','2026-12-31 02:20:28.152053','it hung','{"math_fidelity": "HiFi4", "fp32_dest_acc_en": false, "math_approx_mode": false, "packer_l1_acc": false, "dst_full_sync_en": false, "per_core_M": 1, "per_core_N": 1, "in0_block_w": 4, "out_block_h": 1, "out_block_w": 1, "out_subblock_w": 1, "out_subblock_h": 1}','[]','{"keywords": {"compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false, "dst_full_sync_en": false}}, "program_config": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [2, 2], "kwargs": {}}, "in0_block_w": 4, "out_subblock_h": 1, "out_subblock_w": 1, "out_block_h": 1, "out_block_w": 1, "per_core_M": 1, "per_core_N": 1, "transpose_mcast": false, "fuse_batch": true}}}}','[]',NULL,'568aca53aee5',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
INSERT INTO "autotune_trials" VALUES(14,5,2,'27a24e50001b30b6f48d6cb207fb00dd','blocks',0,'ok',1,1,50.0,NULL,50.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'vm:45dbd7ff:4026531836/27777/186809/c83acb55',14,10,'2026-12-31 02:20:28.216518','2026-12-31 02:20:28.287512',NULL,'{"math_fidelity": "HiFi4", "fp32_dest_acc_en": false, "math_approx_mode": false, "packer_l1_acc": false, "dst_full_sync_en": false, "per_core_M": 1, "per_core_N": 1, "in0_block_w": 2, "out_block_h": 1, "out_block_w": 1, "out_subblock_w": 1, "out_subblock_h": 1}','[]','{"keywords": {"compute_kernel_config": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false, "dst_full_sync_en": false}}, "program_config": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [2, 2], "kwargs": {}}, "in0_block_w": 2, "out_subblock_h": 1, "out_subblock_w": 1, "out_block_h": 1, "out_block_w": 1, "per_core_M": 1, "per_core_N": 1, "transpose_mcast": false, "fuse_batch": true}}}}','[]',NULL,'1b0351b471ba',NULL,'[]','["layout", "accuracy", "identity", "trace", "soak", "padding", "intact", "activations", "untraced_soak"]');
CREATE TABLE autotune_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT autotune_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "autotune_version" VALUES('0002');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'real-estimate-e926d6a9cdb6');
INSERT INTO "studies" VALUES(2,'real-card-8b949a540a62');
INSERT INTO "studies" VALUES(3,'recorded-card-4782f90ac7cd');
INSERT INTO "studies" VALUES(4,'by_hand-card-2e7e33fc78ed');
INSERT INTO "studies" VALUES(5,'turned-card-5408b7508b62');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MINIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MINIMIZE',2,0);
INSERT INTO "study_directions" VALUES(3,'MINIMIZE',3,0);
INSERT INTO "study_directions" VALUES(4,'MINIMIZE',4,0);
INSERT INTO "study_directions" VALUES(5,'MINIMIZE',5,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(2,2,'study:metric_names','["measured latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(3,3,'study:metric_names','["measured latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(4,4,'study:metric_names','["measured latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(5,5,'study:metric_names','["measured latency (us)"]');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'space','"real"');
INSERT INTO "study_user_attributes" VALUES(2,1,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(3,1,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(4,1,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(5,1,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(6,1,'problem','{"dispatch": "worker"}');
INSERT INTO "study_user_attributes" VALUES(7,2,'space','"real"');
INSERT INTO "study_user_attributes" VALUES(8,2,'device','"card"');
INSERT INTO "study_user_attributes" VALUES(9,2,'latency_source','"measured"');
INSERT INTO "study_user_attributes" VALUES(10,2,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(11,2,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(12,2,'problem','{"dispatch": "worker"}');
INSERT INTO "study_user_attributes" VALUES(13,3,'space','"recorded"');
INSERT INTO "study_user_attributes" VALUES(14,3,'device','"card"');
INSERT INTO "study_user_attributes" VALUES(15,3,'latency_source','"measured"');
INSERT INTO "study_user_attributes" VALUES(16,3,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(17,3,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(18,3,'problem','{"m": 64, "k": 128, "n": 256, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat16", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": false, "packer_acc": true, "approx": false}');
INSERT INTO "study_user_attributes" VALUES(19,4,'space','"by_hand"');
INSERT INTO "study_user_attributes" VALUES(20,4,'device','"card"');
INSERT INTO "study_user_attributes" VALUES(21,4,'latency_source','"measured"');
INSERT INTO "study_user_attributes" VALUES(22,4,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(23,4,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(24,4,'problem','{"m": 32, "k": 256, "n": 32, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat16", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": false, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": true}');
INSERT INTO "study_user_attributes" VALUES(25,5,'space','"turned"');
INSERT INTO "study_user_attributes" VALUES(26,5,'device','"card"');
INSERT INTO "study_user_attributes" VALUES(27,5,'latency_source','"measured"');
INSERT INTO "study_user_attributes" VALUES(28,5,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(29,5,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(30,5,'problem','{"function": "matmul", "call": "6297ed848a5e"}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(2,1,'us',100.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(3,2,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(4,2,'us',20.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(5,3,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(6,3,'us',100.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(7,4,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(8,4,'us',20.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(9,5,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(10,5,'us',30.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(11,6,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "mcast2d"]}}');
INSERT INTO "trial_params" VALUES(12,6,'reshard',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(13,6,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(14,6,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(15,6,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(16,6,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(17,7,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "mcast2d"]}}');
INSERT INTO "trial_params" VALUES(18,7,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(19,7,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(20,7,'grid_x',8.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(21,7,'grid_y',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(22,7,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(23,7,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(24,7,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(25,7,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(26,7,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(27,7,'in0_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 4, "high": 4}}');
INSERT INTO "trial_params" VALUES(28,7,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(29,7,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(30,7,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(31,7,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(32,7,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(33,7,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(34,8,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "mcast2d"]}}');
INSERT INTO "trial_params" VALUES(35,8,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(36,8,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(37,8,'grid_x',8.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(38,8,'grid_y',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(39,8,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(40,8,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(41,8,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(42,8,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(43,8,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(44,8,'in0_block_w',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 2, "high": 2}}');
INSERT INTO "trial_params" VALUES(45,8,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(46,8,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(47,8,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(48,8,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(49,8,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(50,8,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(51,9,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "mcast2d"]}}');
INSERT INTO "trial_params" VALUES(52,9,'reshard',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(53,9,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(54,9,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(55,9,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(56,9,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(57,10,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "mcast2d"]}}');
INSERT INTO "trial_params" VALUES(58,10,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(59,10,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(60,10,'grid_x',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(61,10,'grid_y',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(62,10,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(63,10,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(64,10,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(65,10,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(66,10,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(67,10,'in0_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 4, "high": 4}}');
INSERT INTO "trial_params" VALUES(68,10,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(69,10,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(70,10,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(71,10,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(72,10,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(73,10,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(74,11,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "mcast2d"]}}');
INSERT INTO "trial_params" VALUES(75,11,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(76,11,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(77,11,'grid_x',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(78,11,'grid_y',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(79,11,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(80,11,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(81,11,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(82,11,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(83,11,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(84,11,'in0_block_w',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 2, "high": 2}}');
INSERT INTO "trial_params" VALUES(85,11,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(86,11,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(87,11,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(88,11,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(89,11,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(90,11,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(91,12,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["blocks", "model"]}}');
INSERT INTO "trial_params" VALUES(92,13,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["blocks", "model"]}}');
INSERT INTO "trial_params" VALUES(93,13,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi4"]}}');
INSERT INTO "trial_params" VALUES(94,13,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(95,13,'math_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(96,13,'packer_l1_acc',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(97,13,'dst_full_sync_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(98,13,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(99,13,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(100,13,'in0_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 2, "high": 4}}');
INSERT INTO "trial_params" VALUES(101,13,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(102,13,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(103,13,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(104,13,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(105,14,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["blocks", "model"]}}');
INSERT INTO "trial_params" VALUES(106,14,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi4"]}}');
INSERT INTO "trial_params" VALUES(107,14,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(108,14,'math_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(109,14,'packer_l1_acc',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(110,14,'dst_full_sync_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(111,14,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(112,14,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(113,14,'in0_block_w',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 2, "high": 4}}');
INSERT INTO "trial_params" VALUES(114,14,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(115,14,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(116,14,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
INSERT INTO "trial_params" VALUES(117,14,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 1}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(2,2,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(3,3,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(4,4,'status','"hang: it hung"');
INSERT INTO "trial_user_attributes" VALUES(5,5,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(6,6,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(7,7,'status','"hang: it hung"');
INSERT INTO "trial_user_attributes" VALUES(8,8,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(9,9,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(10,10,'status','"hang: it hung"');
INSERT INTO "trial_user_attributes" VALUES(11,11,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(12,12,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(13,13,'status','"hang: it hung"');
INSERT INTO "trial_user_attributes" VALUES(14,14,'status','"ok"');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,100.0,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,20.0,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,100.0,'FINITE');
INSERT INTO "trial_values" VALUES(4,5,0,30.0,'FINITE');
INSERT INTO "trial_values" VALUES(5,6,0,100.0,'FINITE');
INSERT INTO "trial_values" VALUES(6,8,0,50.0,'FINITE');
INSERT INTO "trial_values" VALUES(7,9,0,100.0,'FINITE');
INSERT INTO "trial_values" VALUES(8,11,0,50.0,'FINITE');
INSERT INTO "trial_values" VALUES(9,12,0,100.0,'FINITE');
INSERT INTO "trial_values" VALUES(10,14,0,50.0,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-31 02:20:13.652797','2026-12-31 02:20:13.853491');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2026-12-31 02:20:14.026537','2026-12-31 02:20:14.101097');
INSERT INTO "trials" VALUES(3,0,2,'COMPLETE','2026-12-31 02:20:15.081395','2026-12-31 02:20:15.236175');
INSERT INTO "trials" VALUES(4,1,2,'FAIL','2026-12-31 02:20:15.321414','2026-12-31 02:20:15.374829');
INSERT INTO "trials" VALUES(5,2,2,'COMPLETE','2026-12-31 02:20:15.413230','2026-12-31 02:20:15.473361');
INSERT INTO "trials" VALUES(6,0,3,'COMPLETE','2026-12-31 02:20:16.511195','2026-12-31 02:20:16.659355');
INSERT INTO "trials" VALUES(7,1,3,'FAIL','2026-12-31 02:20:17.127873','2026-12-31 02:20:17.190152');
INSERT INTO "trials" VALUES(8,2,3,'COMPLETE','2026-12-31 02:20:21.276273','2026-12-31 02:20:21.571957');
INSERT INTO "trials" VALUES(9,0,4,'COMPLETE','2026-12-31 02:20:24.118880','2026-12-31 02:20:24.505763');
INSERT INTO "trials" VALUES(10,1,4,'FAIL','2026-12-31 02:20:24.947504','2026-12-31 02:20:25.034918');
INSERT INTO "trials" VALUES(11,2,4,'COMPLETE','2026-12-31 02:20:26.199018','2026-12-31 02:20:26.452566');
INSERT INTO "trials" VALUES(12,0,5,'COMPLETE','2026-12-31 02:20:27.851578','2026-12-31 02:20:28.017396');
INSERT INTO "trials" VALUES(13,1,5,'FAIL','2026-12-31 02:20:28.097740','2026-12-31 02:20:28.179891');
INSERT INTO "trials" VALUES(14,2,5,'COMPLETE','2026-12-31 02:20:28.242015','2026-12-31 02:20:28.325236');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX autotune_trials_key ON autotune_trials (study_id, "key");
CREATE UNIQUE INDEX autotune_trials_number ON autotune_trials (study_id, number);
CREATE INDEX autotune_trials_rank ON autotune_trials (study_id, status, ranked, score_us, number);
CREATE INDEX autotune_trials_revision ON autotune_trials (study_id, revision);
CREATE VIEW results AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, t.reason, t.latency_us,
               CASE WHEN t.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               s.checked_on, t.pcc, t.rel_l2, t.bit_identical, s.arch, s.grid, s.ttnn_version,
               t.max_error, t.spread_us, t.score_us, t.ranked, t.drop_in, s.device, s.gate, t.card,
               t.started_at, t.finished_at
        FROM autotune_trials t JOIN autotune_studies s ON s.id = t.study_id;
CREATE VIEW finals AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline, f.verdict,
               f.samples, f.latency_us, f.baseline_us, f.speedup, f.speedup_low, f.speedup_high,
               f.soaked_calls, f.card
        FROM autotune_finals f
        JOIN autotune_trials t ON t.id = f.trial_id JOIN autotune_studies s ON s.id = f.study_id;
CREATE VIEW drift AS 
        SELECT s.name AS study, s.space, d.card, d.taken_at, d.latency_us, d.clock_mhz
        FROM autotune_drift d JOIN autotune_studies s ON s.id = d.study_id;
CREATE INDEX autotune_trials_subject ON autotune_trials (subject);
CREATE INDEX autotune_attempts_trial ON autotune_attempts (trial_id);
CREATE VIEW best AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, COALESCE(f.latency_us, t.latency_us) AS latency_us,
               COALESCE(f.baseline_us, b.latency_us) AS baseline_us,
               CASE WHEN s.latency_source = 'measured' THEN f.speedup
                    ELSE b.latency_us / t.latency_us END AS speedup,
               f.speedup_low, f.speedup_high, s.latency_source, s.checked_on, t.pcc, t.rel_l2,
               t.bit_identical, t.drop_in, s.arch, s.grid, s.ttnn_version, s.ttnn_build, s.dispatch,
               s.device, s.gate, s.entry, s.problem, s.calls, s.baseline_source, s.roofline_us, s.bound,
               s.created_at, s.updated_at, s.finals_at, s.board
        FROM autotune_studies s
        LEFT JOIN autotune_trials t ON t.id = s.winner_id
        LEFT JOIN autotune_trials b ON b.study_id = s.id AND b.number = 0 AND b.is_baseline
        LEFT JOIN autotune_finals f ON f.trial_id = s.winner_id;
CREATE VIEW attempts AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, a.id AS attempt, a.test,
               a.retry, a.failure, a.reason, a.calls, a.latency_us,
               CASE WHEN a.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               a.card, a.finished_at
        FROM autotune_attempts a
        JOIN autotune_trials t ON t.id = a.trial_id JOIN autotune_studies s ON s.id = t.study_id;
CREATE VIEW probes AS 
        SELECT s.name AS study, s.space, p.probe, t.number AS trial, t.variant, t.config, t.is_baseline,
               p.latency_us, CASE WHEN p.latency_us IS NOT NULL THEN s.latency_source END AS latency_source,
               p.reason
        FROM autotune_probes p
        JOIN autotune_trials t ON t.id = p.trial_id JOIN autotune_studies s ON s.id = t.study_id;
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
