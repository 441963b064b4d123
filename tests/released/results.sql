BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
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
INSERT INTO "autotune_drift" VALUES(1,1,'host:0','2026-12-26 07:36:58.617381',9.9999999999999829468e+01,NULL);
INSERT INTO "autotune_drift" VALUES(2,1,'host:0','2026-12-26 07:36:58.638564',9.9999999999999829468e+01,NULL);
INSERT INTO "autotune_drift" VALUES(3,1,'host:0','2026-12-26 07:36:58.659272',9.99999999999993889349e+01,NULL);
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
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id), 
	FOREIGN KEY(trial_id) REFERENCES autotune_trials (id)
);
INSERT INTO "autotune_finals" VALUES(1,1,'baseline',10,9.9999999999999332088e+01,9.9999999999999332088e+01,1.0,NULL,NULL,0,'host:0');
INSERT INTO "autotune_finals" VALUES(3,1,'winner',10,2.99999999999991366905e+01,9.9999999999999332088e+01,3.33333333333340720017e+00,3.33333333333332504366e+00,3.33333333333349202121e+00,16,'host:0');
INSERT INTO "autotune_finals" VALUES(4,1,'behind',8,5.99999999999998223643e+01,NULL,NULL,NULL,NULL,0,'host:0');
CREATE TABLE autotune_owners (
	owner TEXT NOT NULL, 
	seen_at DATETIME NOT NULL, 
	PRIMARY KEY (owner)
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
	finals_key TEXT, 
	finals_at DATETIME, 
	winner_id INTEGER, 
	drop_in_id INTEGER, 
	PRIMARY KEY (id), 
	UNIQUE (name)
);
INSERT INTO "autotune_studies" VALUES(1,'own-card-ddded84dcee6','8ad45f4b3fd4','own','own','card','blackhole','12x10','worker','0.0.fake','77532fd2','{}','[]','{"space": "$FOLDER/own.py", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["$FOLDER/own.py", "--device", "card"]','declared','measured','card',10,NULL,NULL,'exact',0.999,2.0,'{"out": {"rel_l2": 0.0017455228405108627, "max_error": 0.003074400491904079}}',1,13,'2026-12-26 07:36:58.489232','2026-12-26 07:37:02.838889',NULL,'c4222ada3003','2026-12-26 07:37:02.831226',3,3);
INSERT INTO "autotune_studies" VALUES(2,'sweep-replay-3d786257122c','3d786257122c','sweep','sweep','replay',NULL,NULL,NULL,NULL,NULL,'{}','[]','{}','["--replay", "sweep.csv"]','declared','replayed',NULL,1,NULL,NULL,'accurate',0.0,0.0,'{}',2,8,'2026-12-26 07:37:04.848758','2026-12-26 07:37:04.971011',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "autotune_studies" VALUES(3,'fc2-estimate-86e8431dcc4d','7c13971ee665','fc2','fc2','estimate','blackhole','12x10',NULL,NULL,NULL,'{"m": 192, "k": 5120, "n": 1280, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "l1", "weight_memory": "dram", "out_memory": "block", "bias": true, "bias_dtype": "bfloat16", "gelu_before": true, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": true}','[]','{"space": "fc2", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["fc2", "--device", "estimate"]','inferred','estimated','emulation',32,1.77180661577608127292e+01,'DRAM','exact',0.999,2.0,'{"out": {"rel_l2": 0.004518912496272443, "max_error": 0.007036912382755446}}',3,8,'2026-12-26 07:37:10.784631','2026-12-26 07:37:11.879375',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "autotune_studies" VALUES(4,'addln-estimate-2be16fd6ffe6','a59cf725d506','addln','addln','estimate','blackhole','12x10',NULL,NULL,NULL,'{"op": "layer_norm", "batch": 1, "rows": 192, "width": 1280, "eps": 1e-06, "weight": true, "bias": true, "residual": true, "keep_sum": true, "inplace": false, "in_dtype": "bfloat16", "residual_dtype": "same", "weight_dtype": "bfloat16", "in_memory": "block", "out_memory": "l1", "weight_memory": "dram", "weight_layout": "row_major", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}','[]','{"space": "addln", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["addln", "--device", "estimate"]','declared','estimated','emulation',32,1.89629629629629620213e-01,'L1','accurate',0.999,2.0,'{"sum": {"rel_l2": 0.0017066852577540801, "max_error": 0.002872531418312388}, "out": {"rel_l2": 0.002119498866674992, "max_error": 0.0038084368600269825}}',4,8,'2026-12-26 07:37:11.635012','2026-12-26 07:37:12.364784',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "autotune_studies" VALUES(5,'head_sdpa-estimate-45c994e5a9bf','2184297d755e','head_sdpa','head_sdpa','estimate','blackhole','12x10',NULL,NULL,NULL,'{"batch": 1, "heads": 8, "kv_heads": 0, "q_len": 32, "k_len": 192, "head_dim": 64, "used_rows": 1, "used_dim": 0, "scale": 0.0, "causal": false, "window": 0, "mask": "none", "q_dtype": "bfloat16", "k_dtype": "bfloat16", "v_dtype": "bfloat16", "mask_dtype": "bfloat16", "q_memory": "l1", "k_memory": "l1", "v_memory": "l1", "out_memory": "l1", "fidelity": "HiFi4", "fp32_acc": true, "packer_acc": false, "approx": false}','[]','{"space": "head_sdpa", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["head_sdpa", "--device", "estimate"]','declared','estimated','emulation',6,7.58518518518518508608e-02,'compute','accurate',0.999,2.0,'{"out": {"rel_l2": 0.02332157798523045, "max_error": 0.031142600176747078}}',5,8,'2026-12-26 07:37:11.691611','2026-12-26 07:37:12.647311',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "autotune_studies" VALUES(6,'layer_norm_64x128-estimate-14f8c6f5c6c8','0e2929338936','layer_norm_64x128','layer_norm_64x128','estimate','blackhole','12x10',NULL,NULL,NULL,'{"op": "layer_norm", "batch": 1, "rows": 64, "width": 128, "eps": 1e-06, "weight": true, "bias": true, "residual": false, "keep_sum": false, "inplace": false, "in_dtype": "bfloat16", "residual_dtype": "same", "weight_dtype": "bfloat16", "in_memory": "dram", "out_memory": "same", "weight_memory": "dram", "weight_layout": "tile", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}','[]','{"space": "$FOLDER/discovered/layer_norm_64x128.py", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["$FOLDER/discovered/layer_norm_64x128.py", "--device", "estimate"]','model','estimated','emulation',4,8.33791348600508852584e-02,'DRAM','accurate',0.999,2.0,'{"out": {"rel_l2": 0.0022919435761403002, "max_error": 0.004557119985538108}}',6,8,'2026-12-26 07:38:02.696178','2026-12-26 07:38:03.534905',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "autotune_studies" VALUES(7,'linear_64x128x256-estimate-0840ab04f052','7ff3f9f687c2','linear_64x128x256','linear_64x128x256','estimate','blackhole','12x10',NULL,NULL,NULL,'{"m": 64, "k": 128, "n": 256, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "gelu", "op": "linear", "core_grid": "2x1", "activation_fused": true, "fidelity": "LoFi", "fp32_acc": false, "packer_acc": true, "approx": false}','[]','{"space": "$FOLDER/discovered/linear_64x128x256.py", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["$FOLDER/discovered/linear_64x128x256.py", "--device", "estimate"]','model','estimated','emulation',2,2.13659033078880400413e-01,'DRAM','exact',0.999,2.0,'{"out": {"rel_l2": 0.019454862993012415, "max_error": 0.020430203244776044}}',7,8,'2026-12-26 07:38:03.273299','2026-12-26 07:38:03.950758',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "autotune_studies" VALUES(8,'linear_64x256x128-estimate-8b50f1b7050a','34dd54c7a2f9','linear_64x256x128','linear_64x256x128','estimate','blackhole','12x10',NULL,NULL,NULL,'{"m": 64, "k": 256, "n": 128, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": false}','[]','{"space": "$FOLDER/discovered/linear_64x256x128.py", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["$FOLDER/discovered/linear_64x256x128.py", "--device", "estimate"]','model','estimated','emulation',2,2.13659033078880400413e-01,'DRAM','exact',0.999,2.0,'{"out": {"rel_l2": 0.004449294160785141, "max_error": 0.0068657735334276835}}',8,8,'2026-12-26 07:38:03.367196','2026-12-26 07:38:04.348389',NULL,NULL,NULL,NULL,NULL);
INSERT INTO "autotune_studies" VALUES(9,'sdpa_2x64x64x64-estimate-2f319bfdb04d','d3e48239280e','sdpa_2x64x64x64','sdpa_2x64x64x64','estimate','blackhole','12x10',NULL,NULL,NULL,'{"batch": 1, "heads": 2, "kv_heads": 0, "q_len": 64, "k_len": 64, "head_dim": 64, "used_rows": 0, "used_dim": 0, "scale": 0.0, "causal": false, "window": 0, "mask": "none", "q_dtype": "bfloat16", "k_dtype": "bfloat16", "v_dtype": "bfloat16", "mask_dtype": "bfloat16", "q_memory": "dram", "k_memory": "dram", "v_memory": "dram", "out_memory": "dram", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}','[]','{"space": "$FOLDER/discovered/sdpa_2x64x64x64.py", "set": {}, "inputs": {}, "reserve_l1": 0, "modules": []}','["$FOLDER/discovered/sdpa_2x64x64x64.py", "--device", "estimate"]','model','estimated','emulation',2,1.66758269720101770516e-01,'DRAM','accurate',0.999,2.0,'{"out": {"rel_l2": 0.036563830251429, "max_error": 0.04048319760038993}}',9,8,'2026-12-26 07:38:03.398416','2026-12-26 07:38:04.480614',NULL,NULL,NULL,NULL,NULL);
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
	log TEXT, 
	PRIMARY KEY (id), 
	FOREIGN KEY(study_id) REFERENCES autotune_studies (id)
);
INSERT INTO "autotune_trials" VALUES(1,1,0,'6e4c7bb0478ee205dfb24da7d43d982e','tuned',1,'ok',1,1,9.9999999999999829468e+01,0.0,9.9999999999999829468e+01,9.99998496876677522848e-01,1.74552284051086273493e-03,3.07440049190407880402e-03,1,1,NULL,'host:0','host/3879/51224/d485bfd9',1,4,'2026-12-26 07:36:58.513824','2026-12-26 07:36:58.586824',NULL,'{"us": 100}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 100}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766775, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826619, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177}]',NULL);
INSERT INTO "autotune_trials" VALUES(2,1,1,'64bd6b03bf1e188cd61812b912091b18','tuned',0,'inaccurate',1,1,NULL,NULL,NULL,9.99998496876677522848e-01,5.00047986744689754168e-01,0.501537200245952,0,0,NULL,'host:0','host/3879/51224/d485bfd9',2,6,'2026-12-26 07:36:58.660906','2026-12-26 07:36:58.672104','relative L2 error 0.5 is above 0.00349 for out on the normal inputs','{"us": 20}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 20}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 2048, "pcc": 0.9999984968766775, "rel_l2": 0.5000479867446898, "max_error": 0.501537200245952}]',NULL);
INSERT INTO "autotune_trials" VALUES(3,1,2,'9d786246f78ea7f0ae31d2e7c97a77b1','tuned',0,'ok',1,1,2.99999999999996447286e+01,0.0,2.99999999999996447286e+01,9.99998496876677522848e-01,1.74552284051086273493e-03,3.07440049190407880402e-03,1,1,NULL,'host:0','host/3879/51224/d485bfd9',3,8,'2026-12-26 07:36:58.677603','2026-12-26 07:36:58.716839',NULL,'{"us": 30}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 30}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766775, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826619, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177}]',NULL);
INSERT INTO "autotune_trials" VALUES(4,1,3,'0aace73ddd8988bbcde55f67fa5b1a9d','tuned',0,'ok',1,1,6.00000000000001563202e+01,0.0,6.00000000000001563202e+01,9.99998496876677522848e-01,1.74552284051086273493e-03,3.07440049190407880402e-03,1,1,NULL,'host:0','host/3879/51224/d485bfd9',4,10,'2026-12-26 07:36:58.724081','2026-12-26 07:36:58.740534',NULL,'{"us": 60}','[]','{"matmul": {"ttnn": "Program", "args": [], "kwargs": {"us": 60}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999984968766775, "rel_l2": 0.0017366453921669163, "max_error": 0.003074400491904079}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999987473826619, "rel_l2": 0.0017455228405108627, "max_error": 0.0021355559702266177}]',NULL);
INSERT INTO "autotune_trials" VALUES(5,2,0,'9b76358be5d581f03476a3bae6b0e7be','tiled',1,'ok',1,0,60.0,NULL,60.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'host/4006/52362/02f95be8',5,4,'2026-12-26 07:37:04.862247','2026-12-26 07:37:04.941822',NULL,'{"block": 1}','[]','{}','[]',NULL);
INSERT INTO "autotune_trials" VALUES(6,2,1,'c54820dceb801bcd3b4f2fd5339869cd','tiled',0,'ok',1,0,50.0,NULL,50.0,NULL,NULL,NULL,NULL,1,NULL,NULL,'host/4006/52362/02f95be8',6,6,'2026-12-26 07:37:04.952591','2026-12-26 07:37:04.959286',NULL,'{"block": 2}','[]','{}','[]',NULL);
INSERT INTO "autotune_trials" VALUES(7,2,2,'037983ff13e90459e83b66d43ef3a876','tiled',0,'l1_overflow',1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,'l1_overflow',NULL,'host/4006/52362/02f95be8',7,8,'2026-12-26 07:37:04.964421','2026-12-26 07:37:04.970826','recorded as l1_overflow','{"block": 4}','[]','{}','[]',NULL);
INSERT INTO "autotune_trials" VALUES(8,3,0,'e676e939ce10aaf0c780fe5a09a3740c','mcast2d',1,'ok',1,1,5.64989003449197255699e+01,NULL,5.64989003449197255699e+01,9.9999383831720267679e-01,4.51891249627244320774e-03,7.03691238275544559549e-03,1,1,NULL,NULL,'host/4030/52523/c7633da0',8,4,'2026-12-26 07:37:11.701072','2026-12-26 07:37:11.822378',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 10, "grid_y": 6, "per_core_M": 1, "per_core_N": 4, "shard_in": false, "out_block_w": 4, "out_block_h": 1, "in0_block_w": 16, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 4, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "in0_block_w": 16, "out_subblock_h": 1, "out_subblock_w": 4, "per_core_M": 1, "per_core_N": 4, "out_block_h": 1, "out_block_w": 4, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172027, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886175994, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(9,3,1,'c13d0af6cbf5a768bbec1b192044b5d3','mcast2d',0,'ok',1,1,5.67391364230635062435e+01,NULL,5.67391364230635062435e+01,9.9999383831720267679e-01,4.51891249627244320774e-03,7.03691238275544559549e-03,1,1,NULL,NULL,'host/4030/52523/c7633da0',9,6,'2026-12-26 07:37:11.832440','2026-12-26 07:37:11.851588',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 10, "grid_y": 6, "per_core_M": 1, "per_core_N": 4, "shard_in": false, "out_block_w": 4, "out_block_h": 1, "in0_block_w": 16, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 2, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "in0_block_w": 16, "out_subblock_h": 1, "out_subblock_w": 2, "per_core_M": 1, "per_core_N": 4, "out_block_h": 1, "out_block_w": 4, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172027, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886175994, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(10,3,2,'2628498ed4e036f67a8becb7eb4f07d3','mcast2d',0,'ok',1,1,5.77877323508446139044e+01,NULL,5.77877323508446139044e+01,9.9999383831720267679e-01,4.51891249627244320774e-03,7.03691238275544559549e-03,1,1,NULL,NULL,'host/4030/52523/c7633da0',10,8,'2026-12-26 07:37:11.859563','2026-12-26 07:37:11.879205',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 10, "grid_y": 6, "per_core_M": 1, "per_core_N": 4, "shard_in": false, "out_block_w": 4, "out_block_h": 1, "in0_block_w": 16, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "in0_block_w": 16, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 4, "out_block_h": 1, "out_block_w": 4, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": true, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999938383172027, "rel_l2": 0.004499079276890849, "max_error": 0.007036912382755446}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999944886175994, "rel_l2": 0.004518912496272443, "max_error": 0.0065842489568241494}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(11,4,0,'9334242e8bb5fc9d313df3002fcc53c5','sharded',1,'ok',1,1,1.33962962962962954809e+01,NULL,1.33962962962962954809e+01,9.99998413585598933117e-01,2.11949886667499179729e-03,3.80843686002698246853e-03,1,1,NULL,NULL,'host/4030/52523/c7633da0',11,4,'2026-12-26 07:37:11.883740','2026-12-26 07:37:11.994773',NULL,'{"sharding": "block", "column_major": false, "grid_x": 10, "grid_y": 6, "block_h": 1, "block_w": 4, "legacy_reduction": false, "legacy_rsqrt": false, "math_fidelity": "default", "fp32_dest_acc_en": true, "subblock_w": 4}','[]','{"layernorm": {"ttnn": "LayerNormShardedMultiCoreProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "subblock_w": 4, "block_h": 1, "block_w": 4, "inplace": false}}, "compute": null}','[{"inputs": "normal", "output": "sum", "elements": 40960, "differing": 0, "pcc": 0.9999985435762156, "rel_l2": 0.0017066852577540801, "max_error": 0.002872531418312388}, {"inputs": "normal", "output": "out", "elements": 40960, "differing": 0, "pcc": 0.9999984135855989, "rel_l2": 0.002119498866674992, "max_error": 0.0038084368600269825}, {"inputs": "outlier", "output": "sum", "elements": 40960, "differing": 0, "pcc": 0.999999593059763, "rel_l2": 0.000905053283634072, "max_error": 0.00048405098890599786}, {"inputs": "outlier", "output": "out", "elements": 40960, "differing": 0, "pcc": 0.9999985325142188, "rel_l2": 0.002025520163697772, "max_error": 0.0031823555510808485}]',NULL);
INSERT INTO "autotune_trials" VALUES(12,4,1,'3351dd2d6a2cbffd22fcd31850c6a575','add_layernorm',0,'ok',0,0,9.19629629629629619103e+00,NULL,9.19629629629629619103e+00,9.99998413585598933117e-01,2.11949886667499179729e-03,3.80843686002698246853e-03,1,1,NULL,NULL,'host/4030/52523/c7633da0',12,6,'2026-12-26 07:37:12.159612','2026-12-26 07:37:12.250489',NULL,'{}','["call add_layernorm with these arguments"]','{"add_layernorm": {"residual": true, "eps": 1e-06, "out_memory_config": null}}','[{"inputs": "normal", "output": "sum", "elements": 40960, "differing": 0, "pcc": 0.9999985435762156, "rel_l2": 0.0017066852577540801, "max_error": 0.002872531418312388}, {"inputs": "normal", "output": "out", "elements": 40960, "differing": 0, "pcc": 0.9999984135855989, "rel_l2": 0.002119498866674992, "max_error": 0.0038084368600269825}, {"inputs": "outlier", "output": "sum", "elements": 40960, "differing": 0, "pcc": 0.999999593059763, "rel_l2": 0.000905053283634072, "max_error": 0.00048405098890599786}, {"inputs": "outlier", "output": "out", "elements": 40960, "differing": 0, "pcc": 0.9999985325142188, "rel_l2": 0.002025520163697772, "max_error": 0.0031823555510808485}]',NULL);
INSERT INTO "autotune_trials" VALUES(13,4,2,'746d0e723d2c38698d7090c519a40df3','sharded',0,'inaccurate',1,0,NULL,NULL,NULL,9.99787374587037258599e-01,3.71741884638203401447e-02,5.02443466986691664177e-02,0,0,NULL,NULL,'host/4030/52523/c7633da0',13,8,'2026-12-26 07:37:12.272958','2026-12-26 07:37:12.364164','relative L2 error 0.0372 is above 0.00424 for out on the normal inputs','{"sharding": "block", "column_major": false, "grid_x": 10, "grid_y": 6, "block_h": 1, "block_w": 4, "legacy_reduction": true, "legacy_rsqrt": true, "math_fidelity": "LoFi", "fp32_dest_acc_en": false, "subblock_w": 4}','["pass this compute config"]','{"layernorm": {"ttnn": "LayerNormShardedMultiCoreProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [10, 6], "kwargs": {}}, "subblock_w": 4, "block_h": 1, "block_w": 4, "inplace": false, "legacy_reduction": true, "legacy_rsqrt": true}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.LoFi"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false}}}','[{"inputs": "normal", "output": "sum", "elements": 40960, "differing": 0, "pcc": 0.9999985435762156, "rel_l2": 0.0017066852577540801, "max_error": 0.002872531418312388}, {"inputs": "normal", "output": "out", "elements": 40960, "differing": 38679, "pcc": 0.9997901207300206, "rel_l2": 0.03717418846382034, "max_error": 0.050244346698669166}, {"inputs": "outlier", "output": "sum", "elements": 40960, "differing": 0, "pcc": 0.999999593059763, "rel_l2": 0.000905053283634072, "max_error": 0.00048405098890599786}, {"inputs": "outlier", "output": "out", "elements": 40960, "differing": 29123, "pcc": 0.9997873745870373, "rel_l2": 0.03584781162839712, "max_error": 0.0428295047538101}]',NULL);
INSERT INTO "autotune_trials" VALUES(14,5,0,'1e5993bfb787a90c9c8c031e7b296ef8','prefill',1,'ok',1,1,8.07096296296296245031e+00,NULL,8.07096296296296245031e+00,9.9975599193454889324e-01,2.33215779852304488928e-02,3.11426001767470782277e-02,1,1,NULL,NULL,'host/4030/52523/c7633da0',14,4,'2026-12-26 07:37:12.376708','2026-12-26 07:37:12.482131',NULL,'{"q_chunk_size": 32, "k_chunk_size": 192, "grid_x": 12, "grid_y": 10, "exp_approx_mode": false, "math_fidelity": "HiFi4", "fp32_dest_acc_en": true}','[]','{"attention": {"ttnn": "SDPAProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [12, 10], "kwargs": {}}, "q_chunk_size": 32, "k_chunk_size": 192, "exp_approx_mode": false}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": false}}}','[{"inputs": "normal", "output": "out", "elements": 512, "differing": 0, "pcc": 0.9997559919345489, "rel_l2": 0.02322157195405036, "max_error": 0.020464454079351498}, {"inputs": "outlier", "output": "out", "elements": 512, "differing": 0, "pcc": 0.9998017346148866, "rel_l2": 0.02332157798523045, "max_error": 0.031142600176747078}]',NULL);
INSERT INTO "autotune_trials" VALUES(15,5,1,'59753bed31aa07dd56ae89c7adbf602d','decode',0,'ok',1,0,1.00591930812450733865e+01,NULL,1.00591930812450733865e+01,9.99743959165219520102e-01,2.45576832090686376919e-02,2.81783561001409492419e-02,0,1,NULL,NULL,'host/4030/52523/c7633da0',15,6,'2026-12-26 07:37:12.494942','2026-12-26 07:37:12.612210',NULL,'{"k_chunk_size": 64, "grid_x": 12, "grid_y": 10, "exp_approx_mode": false, "math_fidelity": "HiFi4", "fp32_dest_acc_en": true}','["call scaled_dot_product_attention_decode", "turn the query into [1, 1, 8, 64] in DRAM (not timed)", "move K and V to DRAM (not timed)", "turn the result from [1, 1, 8, 64] in DRAM into [1, 8, 32, 64] in l1 (not timed)"]','{"attention": {"ttnn": "SDPAProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [12, 10], "kwargs": {}}, "q_chunk_size": 32, "k_chunk_size": 64, "exp_approx_mode": false}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": false}}, "op": "ttnn.transformer.scaled_dot_product_attention_decode", "cur_pos": [191]}','[{"inputs": "normal", "output": "out", "elements": 512, "differing": 363, "pcc": 0.9997439591652195, "rel_l2": 0.024557683209068638, "max_error": 0.02570603209058234}, {"inputs": "outlier", "output": "out", "elements": 512, "differing": 358, "pcc": 0.999789356274103, "rel_l2": 0.022197663369549148, "max_error": 0.02817835610014095}]',NULL);
INSERT INTO "autotune_trials" VALUES(16,5,2,'eecc415db4dd3a331e40e6d36757baff','decode',0,'ok',1,0,9.55532897660207,NULL,9.55532897660207,9.99745592016580197913e-01,2.56646739415094145286e-02,2.5214112023534820256e-02,0,1,NULL,NULL,'host/4030/52523/c7633da0',16,8,'2026-12-26 07:37:12.622585','2026-12-26 07:37:12.646848',NULL,'{"k_chunk_size": 32, "grid_x": 12, "grid_y": 10, "exp_approx_mode": false, "math_fidelity": "HiFi4", "fp32_dest_acc_en": true}','["call scaled_dot_product_attention_decode", "turn the query into [1, 1, 8, 64] in DRAM (not timed)", "move K and V to DRAM (not timed)", "turn the result from [1, 1, 8, 64] in DRAM into [1, 8, 32, 64] in l1 (not timed)"]','{"attention": {"ttnn": "SDPAProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [12, 10], "kwargs": {}}, "q_chunk_size": 32, "k_chunk_size": 32, "exp_approx_mode": false}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi4"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": false}}, "op": "ttnn.transformer.scaled_dot_product_attention_decode", "cur_pos": [191]}','[{"inputs": "normal", "output": "out", "elements": 512, "differing": 401, "pcc": 0.9997455920165802, "rel_l2": 0.025664673941509415, "max_error": 0.02218746328205149}, {"inputs": "outlier", "output": "out", "elements": 512, "differing": 394, "pcc": 0.9998402645778967, "rel_l2": 0.020497145257577166, "max_error": 0.02521411202353482}]',NULL);
INSERT INTO "autotune_trials" VALUES(17,6,0,'676caa2897280e43a1609058f582c43f','default',1,'ok',1,1,5.34444444444444499708e+00,NULL,5.34444444444444499708e+00,9.99998318278884523735e-01,2.29194357614030024342e-03,4.55711998553810782031e-03,1,1,NULL,NULL,'host/4866/57838/4110bcc2',17,4,'2026-12-26 07:38:03.405391','2026-12-26 07:38:03.434413',NULL,'{"math_fidelity": "default", "fp32_dest_acc_en": true}','[]','{"layernorm": null, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 4096, "differing": 0, "pcc": 0.9999984433584597, "rel_l2": 0.002093741816157427, "max_error": 0.003510605956347286}, {"inputs": "outlier", "output": "out", "elements": 4096, "differing": 0, "pcc": 0.9999983182788845, "rel_l2": 0.0022919435761403002, "max_error": 0.004557119985538108}]',NULL);
INSERT INTO "autotune_trials" VALUES(18,6,1,'edb35fc4f8f3dccfc36a66c1f2c9c17b','interleaved',0,'inaccurate',1,0,NULL,NULL,NULL,0.999769430607839,3.94734397875320941473e-02,4.6493355727666350885e-02,0,0,NULL,NULL,'host/4866/57838/4110bcc2',18,6,'2026-12-26 07:38:03.494389','2026-12-26 07:38:03.511666','relative L2 error 0.0395 is above 0.00458 for out on the normal inputs','{"legacy_reduction": true, "legacy_rsqrt": true, "math_fidelity": "LoFi", "fp32_dest_acc_en": false}','["pass this compute config"]','{"layernorm": {"ttnn": "LayerNormDefaultProgramConfig", "args": [], "kwargs": {"legacy_reduction": true, "legacy_rsqrt": true}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.LoFi"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false}}}','[{"inputs": "normal", "output": "out", "elements": 4096, "differing": 3884, "pcc": 0.999769430607839, "rel_l2": 0.039473439787532094, "max_error": 0.044148301866302295}, {"inputs": "outlier", "output": "out", "elements": 4096, "differing": 3539, "pcc": 0.9998177464163408, "rel_l2": 0.036940931975311654, "max_error": 0.04649335572766635}]',NULL);
INSERT INTO "autotune_trials" VALUES(19,6,2,'93ad2bf06118fc96da9d85dedd09bcef','default',0,'inaccurate',1,0,NULL,NULL,NULL,0.999769430607839,3.94734397875320941473e-02,4.6493355727666350885e-02,0,0,NULL,NULL,'host/4866/57838/4110bcc2',19,8,'2026-12-26 07:38:03.521383','2026-12-26 07:38:03.534472','relative L2 error 0.0395 is above 0.00458 for out on the normal inputs','{"math_fidelity": "LoFi", "fp32_dest_acc_en": false}','["pass this compute config"]','{"layernorm": null, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.LoFi"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": false}}}','[{"inputs": "normal", "output": "out", "elements": 4096, "differing": 3884, "pcc": 0.999769430607839, "rel_l2": 0.039473439787532094, "max_error": 0.044148301866302295}, {"inputs": "outlier", "output": "out", "elements": 4096, "differing": 3539, "pcc": 0.9998177464163408, "rel_l2": 0.036940931975311654, "max_error": 0.04649335572766635}]',NULL);
INSERT INTO "autotune_trials" VALUES(20,7,0,'83019d49dd94b6dadc17c7563d338d40','default',1,'ok',1,1,6.53913877582293068257e+00,NULL,6.53913877582293068257e+00,9.99871532321357503469e-01,1.94548629930124152009e-02,2.04302032447760441302e-02,1,1,NULL,NULL,'host/4866/57838/4110bcc2',20,4,'2026-12-26 07:38:03.542731','2026-12-26 07:38:03.574686',NULL,'{"reshard": false, "fp32_dest_acc_en": false, "packer_l1_acc": true, "fuse_activation": true, "math_fidelity": "LoFi"}','[]','{"matmul": null, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.LoFi"}, "math_approx_mode": false, "fp32_dest_acc_en": false, "packer_l1_acc": true}}, "core_grid": {"ttnn": "CoreGrid", "args": [], "kwargs": {"x": 2, "y": 1}}, "activation": {"ttnn": "UnaryWithParam", "args": [{"ttnn": "UnaryOpType.GELU"}, 0.0], "kwargs": {}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9998715323213575, "rel_l2": 0.019142286091149964, "max_error": 0.020430203244776044}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9998717350162197, "rel_l2": 0.019454862993012415, "max_error": 0.018902890782795886}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(21,7,1,'d2125e1919acb2fbbba11e6f5292b644','default',0,'not_identical',1,0,6.57467478914359126918e+00,NULL,6.57467478914359126918e+00,9.99883396868521567846e-01,1.95353515547984288303e-02,1.99094954821406912304e-02,0,1,NULL,NULL,'host/4866/57838/4110bcc2',21,6,'2026-12-26 07:38:03.895823','2026-12-26 07:38:03.920033','1,486 of 2,048 elements of out differ from the baseline''s bits on the cancelling inputs','{"fp32_dest_acc_en": true, "packer_l1_acc": false, "fuse_activation": true, "math_fidelity": "LoFi", "reshard": false}','["pass this compute config"]','{"matmul": null, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.LoFi"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": false}}, "core_grid": {"ttnn": "CoreGrid", "args": [], "kwargs": {"x": 2, "y": 1}}, "activation": {"ttnn": "UnaryWithParam", "args": [{"ttnn": "UnaryOpType.GELU"}, 0.0], "kwargs": {}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 1234, "pcc": 0.9998833968685216, "rel_l2": 0.019307230697876373, "max_error": 0.01990949548214069}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 751, "pcc": 0.9998892757776378, "rel_l2": 0.01953535155479843, "max_error": 0.018902890782795886}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 1486, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(22,7,2,'a7f063f43810035bf0f14d0b17a91401','default',0,'not_identical',1,0,6.53913877582293068257e+00,NULL,6.53913877582293068257e+00,9.99883396868390894596e-01,1.95353515547941197771e-02,1.99094954821406912304e-02,0,1,NULL,NULL,'host/4866/57838/4110bcc2',22,8,'2026-12-26 07:38:03.932999','2026-12-26 07:38:03.950227','1,234 of 2,048 elements of out differ from the baseline''s bits on the normal inputs','{"fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": true, "math_fidelity": "LoFi", "reshard": false}','["pass this compute config"]','{"matmul": null, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.LoFi"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": true}}, "core_grid": {"ttnn": "CoreGrid", "args": [], "kwargs": {"x": 2, "y": 1}}, "activation": {"ttnn": "UnaryWithParam", "args": [{"ttnn": "UnaryOpType.GELU"}, 0.0], "kwargs": {}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 1234, "pcc": 0.9998833968683909, "rel_l2": 0.01930723069786586, "max_error": 0.01990949548214069}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 751, "pcc": 0.9998892757776323, "rel_l2": 0.01953535155479412, "max_error": 0.018902890782795886}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(23,8,0,'ed89bda266b25512006e3ad8dbd3fa4e','mcast2d',1,'ok',1,1,5.59667735660027343413e+00,NULL,5.59667735660027343413e+00,9.99994011435604290838e-01,4.449294160785140749e-03,6.86577353342768346294e-03,1,1,NULL,NULL,'host/4866/57838/4110bcc2',23,4,'2026-12-26 07:38:03.959172','2026-12-26 07:38:03.997345',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 1, "grid_y": 1, "per_core_M": 2, "per_core_N": 4, "shard_in": false, "out_block_w": 4, "out_block_h": 2, "in0_block_w": 4, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [1, 1], "kwargs": {}}, "in0_block_w": 4, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 2, "per_core_N": 4, "out_block_h": 2, "out_block_w": 4, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999940114356043, "rel_l2": 0.004449294160785141, "max_error": 0.0068657735334276835}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999948071921672, "rel_l2": 0.004060835206541021, "max_error": 0.004319690828076734}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(24,8,1,'ff3674eb50c52cc73518d7473e6ebd65','mcast2d',0,'ok',1,1,3.86844017351575786278e+00,NULL,3.86844017351575786278e+00,9.99994011435604290838e-01,4.449294160785140749e-03,6.86577353342768346294e-03,1,1,NULL,NULL,'host/4866/57838/4110bcc2',24,6,'2026-12-26 07:38:04.260718','2026-12-26 07:38:04.297061',NULL,'{"fuse_batch": true, "transpose_mcast": true, "grid_x": 2, "grid_y": 4, "per_core_M": 1, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 1, "in0_block_w": 4, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [2, 4], "kwargs": {}}, "in0_block_w": 4, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1, "out_block_h": 1, "out_block_w": 1, "fuse_batch": true, "transpose_mcast": true, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999940114356043, "rel_l2": 0.004449294160785141, "max_error": 0.0068657735334276835}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999948071921672, "rel_l2": 0.004060835206541021, "max_error": 0.004319690828076734}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(25,8,2,'623a2be3ff7aa77785c686de341eea10','mcast2d',0,'ok',1,1,3.86844017351575786278e+00,NULL,3.86844017351575786278e+00,9.99994011435604290838e-01,4.449294160785140749e-03,6.86577353342768346294e-03,1,1,NULL,NULL,'host/4866/57838/4110bcc2',25,8,'2026-12-26 07:38:04.312341','2026-12-26 07:38:04.347883',NULL,'{"fuse_batch": true, "transpose_mcast": false, "grid_x": 4, "grid_y": 2, "per_core_M": 1, "per_core_N": 1, "shard_in": false, "out_block_w": 1, "out_block_h": 1, "in0_block_w": 4, "fp32_dest_acc_en": true, "packer_l1_acc": true, "fuse_activation": false, "out_subblock_w": 1, "out_subblock_h": 1, "math_fidelity": "HiFi2"}','[]','{"matmul": {"ttnn": "MatmulMultiCoreReuseMultiCastProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [4, 2], "kwargs": {}}, "in0_block_w": 4, "out_subblock_h": 1, "out_subblock_w": 1, "per_core_M": 1, "per_core_N": 1, "out_block_h": 1, "out_block_w": 1, "fuse_batch": true, "transpose_mcast": false, "fused_activation": null}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.HiFi2"}, "math_approx_mode": false, "fp32_dest_acc_en": true, "packer_l1_acc": true}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999940114356043, "rel_l2": 0.004449294160785141, "max_error": 0.0068657735334276835}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9999948071921672, "rel_l2": 0.004060835206541021, "max_error": 0.004319690828076734}, {"inputs": "cancelling", "output": "out", "elements": 2048, "differing": 0, "pcc": null, "rel_l2": null, "max_error": null}]',NULL);
INSERT INTO "autotune_trials" VALUES(26,9,0,'a4796c27a076e1f9b7d98d40b7d43e67','default',1,'ok',1,1,6.87636405298980868394e+00,NULL,6.87636405298980868394e+00,0.99954748072206,0.036563830251429,4.04831976003899307592e-02,1,1,NULL,NULL,'host/4866/57838/4110bcc2',26,4,'2026-12-26 07:38:04.359372','2026-12-26 07:38:04.383652',NULL,'{"math_fidelity": "default", "fp32_dest_acc_en": false}','[]','{"attention": null, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9997341849228103, "rel_l2": 0.026787939522257602, "max_error": 0.02642362370767373}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.99954748072206, "rel_l2": 0.036563830251429, "max_error": 0.04048319760038993}]',NULL);
INSERT INTO "autotune_trials" VALUES(27,9,1,'3c737052d41f680a107927a259ae1d83','prefill',0,'inaccurate',1,0,NULL,NULL,NULL,9.99130837038135322103e-01,7.72231040385827349759e-02,9.25448807286794877802e-02,0,0,NULL,NULL,'host/4866/57838/4110bcc2',27,6,'2026-12-26 07:38:04.405519','2026-12-26 07:38:04.432600','relative L2 error 0.0772 is above 0.0731 for out on the outlier inputs','{"q_chunk_size": 32, "k_chunk_size": 32, "grid_x": 12, "grid_y": 10, "exp_approx_mode": true, "math_fidelity": "LoFi", "fp32_dest_acc_en": false}','["pass this compute config"]','{"attention": {"ttnn": "SDPAProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [12, 10], "kwargs": {}}, "q_chunk_size": 32, "k_chunk_size": 32, "exp_approx_mode": true}}, "compute": {"ttnn": "WormholeComputeKernelConfig", "args": [], "kwargs": {"math_fidelity": {"ttnn": "MathFidelity.LoFi"}, "math_approx_mode": true, "fp32_dest_acc_en": false, "packer_l1_acc": false}}}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 1997, "pcc": 0.9991308370381353, "rel_l2": 0.064243986208901, "max_error": 0.06452012139355046}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 1994, "pcc": 0.999264161019546, "rel_l2": 0.07722310403858273, "max_error": 0.09254488072867949}]',NULL);
INSERT INTO "autotune_trials" VALUES(28,9,2,'7412973d054ad6678de3975fdc9e202e','prefill',0,'ok',1,1,6.87636405298980868394e+00,NULL,6.87636405298980868394e+00,0.99954748072206,0.036563830251429,4.04831976003899307592e-02,1,1,NULL,NULL,'host/4866/57838/4110bcc2',28,8,'2026-12-26 07:38:04.445748','2026-12-26 07:38:04.479904',NULL,'{"q_chunk_size": 32, "k_chunk_size": 32, "grid_x": 8, "grid_y": 1, "exp_approx_mode": true, "math_fidelity": "default", "fp32_dest_acc_en": false}','[]','{"attention": {"ttnn": "SDPAProgramConfig", "args": [], "kwargs": {"compute_with_storage_grid_size": {"ttnn": "CoreCoord", "args": [8, 1], "kwargs": {}}, "q_chunk_size": 32, "k_chunk_size": 32, "exp_approx_mode": true}}, "compute": null}','[{"inputs": "normal", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.9997341849228103, "rel_l2": 0.026787939522257602, "max_error": 0.02642362370767373}, {"inputs": "outlier", "output": "out", "elements": 2048, "differing": 0, "pcc": 0.99954748072206, "rel_l2": 0.036563830251429, "max_error": 0.04048319760038993}]',NULL);
CREATE TABLE autotune_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT autotune_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "autotune_version" VALUES('0001');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'own-card-ddded84dcee6');
INSERT INTO "studies" VALUES(2,'sweep-replay-3d786257122c');
INSERT INTO "studies" VALUES(3,'fc2-estimate-86e8431dcc4d');
INSERT INTO "studies" VALUES(4,'addln-estimate-2be16fd6ffe6');
INSERT INTO "studies" VALUES(5,'head_sdpa-estimate-45c994e5a9bf');
INSERT INTO "studies" VALUES(6,'layer_norm_64x128-estimate-14f8c6f5c6c8');
INSERT INTO "studies" VALUES(7,'linear_64x128x256-estimate-0840ab04f052');
INSERT INTO "studies" VALUES(8,'linear_64x256x128-estimate-8b50f1b7050a');
INSERT INTO "studies" VALUES(9,'sdpa_2x64x64x64-estimate-2f319bfdb04d');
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
INSERT INTO "study_directions" VALUES(6,'MINIMIZE',6,0);
INSERT INTO "study_directions" VALUES(7,'MINIMIZE',7,0);
INSERT INTO "study_directions" VALUES(8,'MINIMIZE',8,0);
INSERT INTO "study_directions" VALUES(9,'MINIMIZE',9,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'study:metric_names','["measured latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(2,2,'study:metric_names','["replayed latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(3,3,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(4,4,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(5,5,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(6,6,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(7,7,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(8,8,'study:metric_names','["estimated latency (us)"]');
INSERT INTO "study_system_attributes" VALUES(9,9,'study:metric_names','["estimated latency (us)"]');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'space','"own"');
INSERT INTO "study_user_attributes" VALUES(2,1,'device','"card"');
INSERT INTO "study_user_attributes" VALUES(3,1,'latency_source','"measured"');
INSERT INTO "study_user_attributes" VALUES(4,1,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(5,1,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(6,1,'problem','{}');
INSERT INTO "study_user_attributes" VALUES(7,2,'space','"sweep"');
INSERT INTO "study_user_attributes" VALUES(8,2,'device','"replay"');
INSERT INTO "study_user_attributes" VALUES(9,2,'latency_source','"replayed"');
INSERT INTO "study_user_attributes" VALUES(10,2,'arch','null');
INSERT INTO "study_user_attributes" VALUES(11,2,'grid','null');
INSERT INTO "study_user_attributes" VALUES(12,2,'problem','{}');
INSERT INTO "study_user_attributes" VALUES(13,3,'space','"fc2"');
INSERT INTO "study_user_attributes" VALUES(14,3,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(15,3,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(16,3,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(17,3,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(18,3,'problem','{"m": 192, "k": 5120, "n": 1280, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "l1", "weight_memory": "dram", "out_memory": "block", "bias": true, "bias_dtype": "bfloat16", "gelu_before": true, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": true}');
INSERT INTO "study_user_attributes" VALUES(19,4,'space','"addln"');
INSERT INTO "study_user_attributes" VALUES(20,4,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(21,4,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(22,4,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(23,4,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(24,4,'problem','{"op": "layer_norm", "batch": 1, "rows": 192, "width": 1280, "eps": 1e-06, "weight": true, "bias": true, "residual": true, "keep_sum": true, "inplace": false, "in_dtype": "bfloat16", "residual_dtype": "same", "weight_dtype": "bfloat16", "in_memory": "block", "out_memory": "l1", "weight_memory": "dram", "weight_layout": "row_major", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}');
INSERT INTO "study_user_attributes" VALUES(25,5,'space','"head_sdpa"');
INSERT INTO "study_user_attributes" VALUES(26,5,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(27,5,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(28,5,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(29,5,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(30,5,'problem','{"batch": 1, "heads": 8, "kv_heads": 0, "q_len": 32, "k_len": 192, "head_dim": 64, "used_rows": 1, "used_dim": 0, "scale": 0.0, "causal": false, "window": 0, "mask": "none", "q_dtype": "bfloat16", "k_dtype": "bfloat16", "v_dtype": "bfloat16", "mask_dtype": "bfloat16", "q_memory": "l1", "k_memory": "l1", "v_memory": "l1", "out_memory": "l1", "fidelity": "HiFi4", "fp32_acc": true, "packer_acc": false, "approx": false}');
INSERT INTO "study_user_attributes" VALUES(31,6,'space','"layer_norm_64x128"');
INSERT INTO "study_user_attributes" VALUES(32,6,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(33,6,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(34,6,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(35,6,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(36,6,'problem','{"op": "layer_norm", "batch": 1, "rows": 64, "width": 128, "eps": 1e-06, "weight": true, "bias": true, "residual": false, "keep_sum": false, "inplace": false, "in_dtype": "bfloat16", "residual_dtype": "same", "weight_dtype": "bfloat16", "in_memory": "dram", "out_memory": "same", "weight_memory": "dram", "weight_layout": "tile", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}');
INSERT INTO "study_user_attributes" VALUES(37,7,'space','"linear_64x128x256"');
INSERT INTO "study_user_attributes" VALUES(38,7,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(39,7,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(40,7,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(41,7,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(42,7,'problem','{"m": 64, "k": 128, "n": 256, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "gelu", "op": "linear", "core_grid": "2x1", "activation_fused": true, "fidelity": "LoFi", "fp32_acc": false, "packer_acc": true, "approx": false}');
INSERT INTO "study_user_attributes" VALUES(43,8,'space','"linear_64x256x128"');
INSERT INTO "study_user_attributes" VALUES(44,8,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(45,8,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(46,8,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(47,8,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(48,8,'problem','{"m": 64, "k": 256, "n": 128, "batch": 1, "weight_batch": 1, "in_dtype": "bfloat16", "weight_dtype": "bfloat8_b", "out_dtype": "bfloat16", "in_memory": "dram", "weight_memory": "dram", "out_memory": "dram", "bias": true, "bias_dtype": "bfloat16", "gelu_before": false, "activation": "none", "op": "linear", "core_grid": "none", "activation_fused": true, "fidelity": "HiFi2", "fp32_acc": true, "packer_acc": true, "approx": false}');
INSERT INTO "study_user_attributes" VALUES(49,9,'space','"sdpa_2x64x64x64"');
INSERT INTO "study_user_attributes" VALUES(50,9,'device','"estimate"');
INSERT INTO "study_user_attributes" VALUES(51,9,'latency_source','"estimated"');
INSERT INTO "study_user_attributes" VALUES(52,9,'arch','"blackhole"');
INSERT INTO "study_user_attributes" VALUES(53,9,'grid','"12x10"');
INSERT INTO "study_user_attributes" VALUES(54,9,'problem','{"batch": 1, "heads": 2, "kv_heads": 0, "q_len": 64, "k_len": 64, "head_dim": 64, "used_rows": 0, "used_dim": 0, "scale": 0.0, "causal": false, "window": 0, "mask": "none", "q_dtype": "bfloat16", "k_dtype": "bfloat16", "v_dtype": "bfloat16", "mask_dtype": "bfloat16", "q_memory": "dram", "k_memory": "dram", "v_memory": "dram", "out_memory": "dram", "fidelity": "default", "fp32_acc": false, "packer_acc": false, "approx": true}');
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
INSERT INTO "trial_params" VALUES(6,3,'us',30.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(7,4,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tuned"]}}');
INSERT INTO "trial_params" VALUES(8,4,'us',60.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 20, "high": 100}}');
INSERT INTO "trial_params" VALUES(9,5,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tiled"]}}');
INSERT INTO "trial_params" VALUES(10,5,'block',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(11,6,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tiled"]}}');
INSERT INTO "trial_params" VALUES(12,6,'block',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(13,7,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["tiled"]}}');
INSERT INTO "trial_params" VALUES(14,7,'block',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(15,8,'variant',5.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["cmm", "default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(16,8,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(17,8,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(18,8,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(19,8,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(20,8,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(21,8,'per_core_N',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(22,8,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(23,8,'out_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(24,8,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(25,8,'in0_block_w',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 160}}');
INSERT INTO "trial_params" VALUES(26,8,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(27,8,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(28,8,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(29,8,'out_subblock_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(30,8,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(31,8,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(32,9,'variant',5.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["cmm", "default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(33,9,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(34,9,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(35,9,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(36,9,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(37,9,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(38,9,'per_core_N',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(39,9,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(40,9,'out_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(41,9,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(42,9,'in0_block_w',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 160}}');
INSERT INTO "trial_params" VALUES(43,9,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(44,9,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(45,9,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(46,9,'out_subblock_w',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(47,9,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(48,9,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(49,10,'variant',5.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["cmm", "default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(50,10,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(51,10,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(52,10,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(53,10,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(54,10,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(55,10,'per_core_N',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(56,10,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(57,10,'out_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 40}}');
INSERT INTO "trial_params" VALUES(58,10,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(59,10,'in0_block_w',16.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 160}}');
INSERT INTO "trial_params" VALUES(60,10,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(61,10,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(62,10,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(63,10,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(64,10,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(65,10,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(66,11,'variant',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["add_layernorm", "default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(67,11,'sharding',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["block", "width"]}}');
INSERT INTO "trial_params" VALUES(68,11,'column_major',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(69,11,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(70,11,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(71,11,'block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(72,11,'block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 14}}');
INSERT INTO "trial_params" VALUES(73,11,'legacy_reduction',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(74,11,'legacy_rsqrt',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(75,11,'math_fidelity',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(76,11,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(77,11,'subblock_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(78,12,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["add_layernorm", "default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(79,13,'variant',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["add_layernorm", "default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(80,13,'sharding',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["block", "width"]}}');
INSERT INTO "trial_params" VALUES(81,13,'column_major',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(82,13,'grid_x',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(83,13,'grid_y',6.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(84,13,'block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 6}}');
INSERT INTO "trial_params" VALUES(85,13,'block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 14}}');
INSERT INTO "trial_params" VALUES(86,13,'legacy_reduction',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(87,13,'legacy_rsqrt',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(88,13,'math_fidelity',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(89,13,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(90,13,'subblock_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(91,14,'variant',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(92,14,'q_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 32}}');
INSERT INTO "trial_params" VALUES(93,14,'k_chunk_size',192.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 192}}');
INSERT INTO "trial_params" VALUES(94,14,'grid_x',12.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 8, "high": 12}}');
INSERT INTO "trial_params" VALUES(95,14,'grid_y',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(96,14,'exp_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(97,14,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(98,14,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(99,15,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(100,15,'k_chunk_size',64.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 192}}');
INSERT INTO "trial_params" VALUES(101,15,'grid_x',12.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 8, "high": 12}}');
INSERT INTO "trial_params" VALUES(102,15,'grid_y',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(103,15,'exp_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(104,15,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(105,15,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(106,16,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(107,16,'k_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 192}}');
INSERT INTO "trial_params" VALUES(108,16,'grid_x',12.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 8, "high": 12}}');
INSERT INTO "trial_params" VALUES(109,16,'grid_y',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(110,16,'exp_approx_mode',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(111,16,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(112,16,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(113,17,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(114,17,'math_fidelity',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(115,17,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(116,18,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(117,18,'legacy_reduction',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(118,18,'legacy_rsqrt',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(119,18,'math_fidelity',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(120,18,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(121,19,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "interleaved", "sharded"]}}');
INSERT INTO "trial_params" VALUES(122,19,'math_fidelity',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "HiFi3", "HiFi4", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(123,19,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(124,20,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(125,20,'reshard',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(126,20,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(127,20,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(128,20,'fuse_activation',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(129,20,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["LoFi"]}}');
INSERT INTO "trial_params" VALUES(130,21,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(131,21,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(132,21,'packer_l1_acc',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(133,21,'fuse_activation',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(134,21,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["LoFi"]}}');
INSERT INTO "trial_params" VALUES(135,21,'reshard',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(136,22,'variant',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(137,22,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(138,22,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(139,22,'fuse_activation',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(140,22,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["LoFi"]}}');
INSERT INTO "trial_params" VALUES(141,22,'reshard',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(142,23,'variant',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(143,23,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(144,23,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(145,23,'grid_x',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(146,23,'grid_y',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(147,23,'per_core_M',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(148,23,'per_core_N',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(149,23,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(150,23,'out_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(151,23,'out_block_h',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(152,23,'in0_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(153,23,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(154,23,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(155,23,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(156,23,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(157,23,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(158,23,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(159,24,'variant',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(160,24,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(161,24,'transpose_mcast',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(162,24,'grid_x',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(163,24,'grid_y',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(164,24,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(165,24,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(166,24,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(167,24,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(168,24,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(169,24,'in0_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(170,24,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(171,24,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(172,24,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(173,24,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(174,24,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(175,24,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(176,25,'variant',4.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["default", "dram_sharded", "mcast1d_in0", "mcast1d_in1", "mcast2d", "minimal", "reuse"]}}');
INSERT INTO "trial_params" VALUES(177,25,'fuse_batch',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [true]}}');
INSERT INTO "trial_params" VALUES(178,25,'transpose_mcast',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(179,25,'grid_x',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 12}}');
INSERT INTO "trial_params" VALUES(180,25,'grid_y',2.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(181,25,'per_core_M',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(182,25,'per_core_N',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(183,25,'shard_in',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(184,25,'out_block_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(185,25,'out_block_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(186,25,'in0_block_w',4.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 8}}');
INSERT INTO "trial_params" VALUES(187,25,'fp32_dest_acc_en',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(188,25,'packer_l1_acc',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(189,25,'fuse_activation',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false]}}');
INSERT INTO "trial_params" VALUES(190,25,'out_subblock_w',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 4}}');
INSERT INTO "trial_params" VALUES(191,25,'out_subblock_h',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 2}}');
INSERT INTO "trial_params" VALUES(192,25,'math_fidelity',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi"]}}');
INSERT INTO "trial_params" VALUES(193,26,'variant',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(194,26,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(195,26,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(196,27,'variant',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(197,27,'q_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(198,27,'k_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(199,27,'grid_x',12.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 8, "high": 12}}');
INSERT INTO "trial_params" VALUES(200,27,'grid_y',10.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(201,27,'exp_approx_mode',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(202,27,'math_fidelity',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(203,27,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(204,28,'variant',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["decode", "default", "prefill"]}}');
INSERT INTO "trial_params" VALUES(205,28,'q_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(206,28,'k_chunk_size',32.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 32, "high": 64}}');
INSERT INTO "trial_params" VALUES(207,28,'grid_x',8.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 8, "high": 12}}');
INSERT INTO "trial_params" VALUES(208,28,'grid_y',1.0,'{"name": "IntDistribution", "attributes": {"log": false, "step": 1, "low": 1, "high": 10}}');
INSERT INTO "trial_params" VALUES(209,28,'exp_approx_mode',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
INSERT INTO "trial_params" VALUES(210,28,'math_fidelity',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["HiFi2", "LoFi", "default"]}}');
INSERT INTO "trial_params" VALUES(211,28,'fp32_dest_acc_en',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [false, true]}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,12,'constraints','[1.0]');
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
INSERT INTO "trial_user_attributes" VALUES(2,2,'status','"inaccurate: relative L2 error 0.5 is above 0.00349 for out on the normal inputs"');
INSERT INTO "trial_user_attributes" VALUES(3,3,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(4,4,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(5,5,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(6,6,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(7,7,'status','"l1_overflow: recorded as l1_overflow"');
INSERT INTO "trial_user_attributes" VALUES(8,8,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(9,9,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(10,10,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(11,11,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(12,12,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(13,13,'status','"inaccurate: relative L2 error 0.0372 is above 0.00424 for out on the normal inputs"');
INSERT INTO "trial_user_attributes" VALUES(14,14,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(15,15,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(16,16,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(17,17,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(18,18,'status','"inaccurate: relative L2 error 0.0395 is above 0.00458 for out on the normal inputs"');
INSERT INTO "trial_user_attributes" VALUES(19,19,'status','"inaccurate: relative L2 error 0.0395 is above 0.00458 for out on the normal inputs"');
INSERT INTO "trial_user_attributes" VALUES(20,20,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(21,21,'status','"not_identical: 1,486 of 2,048 elements of out differ from the baseline''s bits on the cancelling inputs"');
INSERT INTO "trial_user_attributes" VALUES(22,22,'status','"not_identical: 1,234 of 2,048 elements of out differ from the baseline''s bits on the normal inputs"');
INSERT INTO "trial_user_attributes" VALUES(23,23,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(24,24,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(25,25,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(26,26,'status','"ok"');
INSERT INTO "trial_user_attributes" VALUES(27,27,'status','"inaccurate: relative L2 error 0.0772 is above 0.0731 for out on the outlier inputs"');
INSERT INTO "trial_user_attributes" VALUES(28,28,'status','"ok"');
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
INSERT INTO "trial_values" VALUES(1,1,0,9.9999999999999829468e+01,'FINITE');
INSERT INTO "trial_values" VALUES(2,3,0,2.99999999999996447286e+01,'FINITE');
INSERT INTO "trial_values" VALUES(3,4,0,6.00000000000001563202e+01,'FINITE');
INSERT INTO "trial_values" VALUES(4,5,0,60.0,'FINITE');
INSERT INTO "trial_values" VALUES(5,6,0,50.0,'FINITE');
INSERT INTO "trial_values" VALUES(6,8,0,5.64989003449197255699e+01,'FINITE');
INSERT INTO "trial_values" VALUES(7,9,0,5.67391364230635062435e+01,'FINITE');
INSERT INTO "trial_values" VALUES(8,10,0,5.77877323508446139044e+01,'FINITE');
INSERT INTO "trial_values" VALUES(9,11,0,1.33962962962962954809e+01,'FINITE');
INSERT INTO "trial_values" VALUES(10,12,0,9.19629629629629619103e+00,'FINITE');
INSERT INTO "trial_values" VALUES(11,14,0,8.07096296296296245031e+00,'FINITE');
INSERT INTO "trial_values" VALUES(12,15,0,1.00591930812450733865e+01,'FINITE');
INSERT INTO "trial_values" VALUES(13,16,0,9.55532897660207,'FINITE');
INSERT INTO "trial_values" VALUES(14,17,0,5.34444444444444499708e+00,'FINITE');
INSERT INTO "trial_values" VALUES(15,20,0,6.53913877582293068257e+00,'FINITE');
INSERT INTO "trial_values" VALUES(16,23,0,5.59667735660027343413e+00,'FINITE');
INSERT INTO "trial_values" VALUES(17,24,0,3.86844017351575786278e+00,'FINITE');
INSERT INTO "trial_values" VALUES(18,25,0,3.86844017351575786278e+00,'FINITE');
INSERT INTO "trial_values" VALUES(19,26,0,6.87636405298980868394e+00,'FINITE');
INSERT INTO "trial_values" VALUES(20,28,0,6.87636405298980868394e+00,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-26 07:36:58.519306','2026-12-26 07:36:58.594445');
INSERT INTO "trials" VALUES(2,1,1,'PRUNED','2026-12-26 07:36:58.663033','2026-12-26 07:36:58.675129');
INSERT INTO "trials" VALUES(3,2,1,'COMPLETE','2026-12-26 07:36:58.678830','2026-12-26 07:36:58.720953');
INSERT INTO "trials" VALUES(4,3,1,'COMPLETE','2026-12-26 07:36:58.725225','2026-12-26 07:36:58.744245');
INSERT INTO "trials" VALUES(5,0,2,'COMPLETE','2026-12-26 07:37:04.865291','2026-12-26 07:37:04.948582');
INSERT INTO "trials" VALUES(6,1,2,'COMPLETE','2026-12-26 07:37:04.953946','2026-12-26 07:37:04.961956');
INSERT INTO "trials" VALUES(7,2,2,'PRUNED','2026-12-26 07:37:04.965506','2026-12-26 07:37:04.973244');
INSERT INTO "trials" VALUES(8,0,3,'COMPLETE','2026-12-26 07:37:11.706882','2026-12-26 07:37:11.828772');
INSERT INTO "trials" VALUES(9,1,3,'COMPLETE','2026-12-26 07:37:11.834486','2026-12-26 07:37:11.856038');
INSERT INTO "trials" VALUES(10,2,3,'COMPLETE','2026-12-26 07:37:11.861429','2026-12-26 07:37:11.881701');
INSERT INTO "trials" VALUES(11,0,4,'COMPLETE','2026-12-26 07:37:11.885387','2026-12-26 07:37:12.003849');
INSERT INTO "trials" VALUES(12,1,4,'COMPLETE','2026-12-26 07:37:12.162184','2026-12-26 07:37:12.260288');
INSERT INTO "trials" VALUES(13,2,4,'PRUNED','2026-12-26 07:37:12.276785','2026-12-26 07:37:12.369292');
INSERT INTO "trials" VALUES(14,0,5,'COMPLETE','2026-12-26 07:37:12.379124','2026-12-26 07:37:12.490628');
INSERT INTO "trials" VALUES(15,1,5,'COMPLETE','2026-12-26 07:37:12.497604','2026-12-26 07:37:12.617729');
INSERT INTO "trials" VALUES(16,2,5,'COMPLETE','2026-12-26 07:37:12.624202','2026-12-26 07:37:12.650714');
INSERT INTO "trials" VALUES(17,0,6,'COMPLETE','2026-12-26 07:38:03.408866','2026-12-26 07:38:03.445007');
INSERT INTO "trials" VALUES(18,1,6,'PRUNED','2026-12-26 07:38:03.497854','2026-12-26 07:38:03.515531');
INSERT INTO "trials" VALUES(19,2,6,'PRUNED','2026-12-26 07:38:03.523485','2026-12-26 07:38:03.538780');
INSERT INTO "trials" VALUES(20,0,7,'COMPLETE','2026-12-26 07:38:03.544593','2026-12-26 07:38:03.579144');
INSERT INTO "trials" VALUES(21,1,7,'PRUNED','2026-12-26 07:38:03.898809','2026-12-26 07:38:03.925312');
INSERT INTO "trials" VALUES(22,2,7,'PRUNED','2026-12-26 07:38:03.934917','2026-12-26 07:38:03.955181');
INSERT INTO "trials" VALUES(23,0,8,'COMPLETE','2026-12-26 07:38:03.961484','2026-12-26 07:38:04.002814');
INSERT INTO "trials" VALUES(24,1,8,'COMPLETE','2026-12-26 07:38:04.265795','2026-12-26 07:38:04.304384');
INSERT INTO "trials" VALUES(25,2,8,'COMPLETE','2026-12-26 07:38:04.315442','2026-12-26 07:38:04.354519');
INSERT INTO "trials" VALUES(26,0,9,'COMPLETE','2026-12-26 07:38:04.361954','2026-12-26 07:38:04.389582');
INSERT INTO "trials" VALUES(27,1,9,'PRUNED','2026-12-26 07:38:04.409162','2026-12-26 07:38:04.438422');
INSERT INTO "trials" VALUES(28,2,9,'COMPLETE','2026-12-26 07:38:04.449365','2026-12-26 07:38:04.487083');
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
CREATE VIEW best AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline,
               t.status, COALESCE(f.latency_us, t.latency_us) AS latency_us,
               COALESCE(f.baseline_us, b.latency_us) AS baseline_us,
               CASE WHEN s.latency_source = 'measured' THEN f.speedup
                    ELSE b.latency_us / t.latency_us END AS speedup,
               f.speedup_low, f.speedup_high, s.latency_source, s.checked_on, t.pcc, t.rel_l2,
               t.bit_identical, t.drop_in, s.arch, s.grid, s.ttnn_version, s.ttnn_build, s.dispatch,
               s.device, s.gate, s.entry, s.problem, s.calls, s.baseline_source, s.roofline_us, s.bound,
               s.created_at, s.updated_at, s.finals_at
        FROM autotune_studies s
        LEFT JOIN autotune_trials t ON t.id = COALESCE(s.winner_id, (
            SELECT c.id FROM autotune_trials c WHERE c.study_id = s.id AND c.status = 'ok' AND c.ranked
            ORDER BY c.score_us IS NULL, c.score_us, c.number LIMIT 1))
        LEFT JOIN autotune_trials b ON b.study_id = s.id AND b.number = 0 AND b.is_baseline
        LEFT JOIN autotune_finals f ON f.trial_id = s.winner_id;
CREATE VIEW finals AS 
        SELECT s.name AS study, s.space, t.number AS trial, t.variant, t.config, t.is_baseline, f.verdict,
               f.samples, f.latency_us, f.baseline_us, f.speedup, f.speedup_low, f.speedup_high,
               f.soaked_calls, f.card
        FROM autotune_finals f
        JOIN autotune_trials t ON t.id = f.trial_id JOIN autotune_studies s ON s.id = f.study_id;
CREATE VIEW drift AS 
        SELECT s.name AS study, s.space, d.card, d.taken_at, d.latency_us, d.clock_mhz
        FROM autotune_drift d JOIN autotune_studies s ON s.id = d.study_id;
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
